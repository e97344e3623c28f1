//! An editor, as far as `leat lsp` can tell.

use std::collections::HashMap;
use std::io::BufReader;
use std::process::Child;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use super::Folder;

/// It marks the cursor in a text.
const CURSOR: char = '‸';

pub struct Editor {
    pub folder: Folder,
    server: Child,
    messages: Receiver<Message>,
    /// The newest of each file, by its name in the folder.
    diagnostics: HashMap<String, Vec<Value>>,
    count: i32,
}

impl Editor {
    pub fn on(folder: Folder) -> Editor {
        let mut server = folder.command(&["lsp"]).stderr(std::process::Stdio::inherit()).spawn().unwrap();
        let mut stdout = BufReader::new(server.stdout.take().unwrap());
        let (sender, messages) = channel();
        std::thread::spawn(move || {
            while Message::read(&mut stdout).ok().flatten().is_some_and(|it| sender.send(it).is_ok()) {}
        });
        let mut editor = Editor { folder, server, messages, diagnostics: HashMap::new(), count: 0 };
        editor.ask("initialize", json!({"capabilities": {}})).unwrap();
        editor.tell("initialized", json!({}));
        editor
    }

    pub fn uri(&self, name: &str) -> String {
        format!("file://{}", self.folder.path(name).display())
    }

    pub fn name_of(&self, uri: &str) -> String {
        uri.strip_prefix(&self.uri("")).unwrap().into()
    }

    pub fn tell(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(self.server.stdin.as_mut().unwrap()).unwrap();
    }

    /// The error is the server's message.
    pub fn ask(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.count += 1;
        let request = Request::new(self.count.into(), method.into(), params);
        Message::from(request).write(self.server.stdin.as_mut().unwrap()).unwrap();
        loop {
            if let Message::Response(response) = self.next() {
                return response.response_result.map_err(|error| error.message);
            }
        }
    }

    fn next(&mut self) -> Message {
        let message = self.messages.recv_timeout(Duration::from_secs(30));
        let message = message.unwrap_or_else(|error| panic!("{error}, with {:#?}", self.diagnostics));
        if let Message::Notification(Notification { params, .. }) = &message {
            let name = self.name_of(params["uri"].as_str().unwrap());
            self.diagnostics.insert(name, params["diagnostics"].as_array().unwrap().clone());
        }
        message
    }

    /// Gives a buffer this text, without saving it. Gives the parameters that name its cursor.
    pub fn type_in(&mut self, name: &str, text: &str) -> Value {
        self.count += 1;
        self.diagnostics.remove(name);
        let file =
            json!({"uri": self.uri(name), "version": self.count, "languageId": "", "text": text.replace(CURSOR, "")});
        self.tell("textDocument/didOpen", json!({ "textDocument": file }));
        let before = text.split(CURSOR).next().unwrap();
        let column = before.rsplit('\n').next().unwrap().encode_utf16().count();
        json!({"textDocument": {"uri": self.uri(name)}, "position": {"line": before.matches('\n').count(), "character": column}})
    }

    /// Opens a file as it is on the disk, with the cursor where it stands in a piece of it.
    pub fn point_at(&mut self, name: &str, piece: &str) -> Value {
        let text = self.read(name);
        assert!(text.contains(&piece.replace(CURSOR, "")), "{piece}");
        self.type_in(name, &text.replacen(&piece.replace(CURSOR, ""), piece, 1))
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path(name)).unwrap()
    }

    /// Waits until a file has so many diagnostics.
    pub fn problems(&mut self, name: &str, count: usize) -> Vec<Value> {
        while self.diagnostics.get(name).is_none_or(|found| found.len() != count) {
            self.next();
        }
        self.diagnostics[name].clone()
    }

    /// Makes a workspace edit on the disk.
    pub fn apply(&mut self, edit: &Value) {
        for (uri, edits) in edit["changes"].as_object().unwrap() {
            let name = self.name_of(uri);
            let mut text = self.read(&name);
            for edit in edits.as_array().unwrap().iter().rev() {
                text.replace_range(bytes_of(&text, &edit["range"]), edit["newText"].as_str().unwrap());
            }
            self.folder.write(&name, text);
            self.tell("textDocument/didClose", json!({"textDocument": {"uri": uri}}));
        }
    }

    /// A location, as the file's name and the text there.
    pub fn shown(&self, location: &Value) -> String {
        let name = self.name_of(location["uri"].as_str().unwrap());
        let text = self.read(&name);
        format!(
            "{name}:{} {}",
            location["range"]["start"]["line"].as_u64().unwrap() + 1,
            &text[bytes_of(&text, &location["range"])]
        )
    }
}

pub fn bytes_of(text: &str, range: &Value) -> std::ops::Range<usize> {
    let [start, end] = ["start", "end"].map(|side| {
        let [line, column] = ["line", "character"].map(|key| range[side][key].as_u64().unwrap() as usize);
        let start: usize = text.split_inclusive('\n').take(line).map(str::len).sum();
        start + String::from_utf16(&Vec::from_iter(text[start..].encode_utf16().take(column))).unwrap().len()
    });
    start..end
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
