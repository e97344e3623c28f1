//! The language server. It keeps no model of its own: it asks the checker about the editor's texts, or about copies of
//! them with a small change.

mod complete;
mod diagnostics;
mod document;
mod hover;
mod links;
mod mentions;
mod navigate;
mod outline;
mod place;
mod recovery;
mod requests;
mod schemas;
mod scope;
mod unchecked;
mod vocabulary;
mod workspace;

use leat_project::Problem;
use lsp_server::{Connection, Message, Notification, Request};
use lsp_types::notification::{
    DidChangeTextDocument, DidChangeWatchedFiles, DidCloseTextDocument, DidOpenTextDocument, DidSaveTextDocument,
    Notification as Kind, PublishDiagnostics,
};
use serde_json::{Value, json};

use crate::diagnostics::Diagnostics;
use crate::workspace::Workspace;

#[derive(Default)]
struct Server {
    workspace: Workspace,
    diagnostics: Diagnostics,
}

/// Speaks on stdin and stdout until the editor ends it.
pub async fn serve() -> Result<(), Problem> {
    let (connection, threads) = Connection::stdio();
    let failed =
        |error: &dyn std::error::Error| Problem::failed(format!("the editor's messages cannot be read: {error}"));
    let (id, client) = connection.initialize_start().map_err(|error| failed(&error))?;
    let about = json!({ "name": "leat", "version": env!("CARGO_PKG_VERSION") });
    let greeting = json!({ "capabilities": requests::capabilities(), "serverInfo": about });
    connection.initialize_finish(id, greeting).map_err(|error| failed(&error))?;
    let send = |message: Message| drop(connection.sender.send(message));
    watch_files(&client).map(Message::from).into_iter().for_each(send);

    let mut server = Server::default();
    loop {
        // Checks wait while messages do, so a burst of keys costs one check.
        while connection.receiver.is_empty()
            && let Some(changes) = server.diagnostics.check_next(&mut server.workspace).await
        {
            changes.into_iter().for_each(|it| send(Notification::new(PublishDiagnostics::METHOD.into(), it).into()));
        }
        match connection.receiver.recv() {
            Ok(Message::Request(request)) if connection.handle_shutdown(&request).unwrap_or(true) => break,
            Ok(Message::Request(request)) => send(server.answer(request).await.into()),
            Ok(Message::Notification(notification)) => drop(server.note(notification)),
            Ok(Message::Response(_)) => {}
            Err(_) => break,
        }
    }
    drop(connection);
    threads.join().map_err(|error| failed(&error))
}

/// Asks to hear of files that other programs change, if the editor can tell.
fn watch_files(client: &Value) -> Option<Request> {
    client.pointer("/capabilities/workspace/didChangeWatchedFiles/dynamicRegistration")?.as_bool().filter(|it| *it)?;
    let watchers = [json!({ "globPattern": "**/*.{yaml,yml,toml,md,txt,json,jinja,j2,py,js,csv,jsonl}" })];
    let wanted =
        json!({ "id": "files", "method": DidChangeWatchedFiles::METHOD, "registerOptions": { "watchers": watchers } });
    Some(Request::new(0.into(), "client/registerCapability".into(), json!({ "registrations": [wanted] })))
}

impl Server {
    /// One that cannot be read is passed over, since a notification has no reply.
    fn note(&mut self, notification: Notification) -> Option<()> {
        fn read<N: Kind>(notification: Notification) -> Option<N::Params> {
            serde_json::from_value(notification.params).ok()
        }
        let workspace = &mut self.workspace;
        let changed = match &*notification.method {
            DidOpenTextDocument::METHOD => {
                let file = read::<DidOpenTextDocument>(notification)?.text_document;
                vec![workspace.edit(file.uri, file.version, file.text)?]
            }
            DidChangeTextDocument::METHOD => {
                let mut change = read::<DidChangeTextDocument>(notification)?;
                let file = change.text_document;
                vec![workspace.edit(file.uri, file.version, change.content_changes.pop()?.text)?]
            }
            DidSaveTextDocument::METHOD => {
                vec![workspace.note_saved(&read::<DidSaveTextDocument>(notification)?.text_document.uri)?]
            }
            DidCloseTextDocument::METHOD => {
                vec![workspace.close(&read::<DidCloseTextDocument>(notification)?.text_document.uri)?]
            }
            DidChangeWatchedFiles::METHOD => {
                let changes = read::<DidChangeWatchedFiles>(notification)?.changes;
                let paths: Vec<_> = changes.iter().filter_map(|change| workspace.note_saved(&change.uri)).collect();
                paths.into_iter().filter(|path| workspace.links.is_in_a_project(path)).collect()
            }
            _ => return None,
        };
        changed.into_iter().for_each(|path| self.diagnostics.note_change(path));
        Some(())
    }
}
