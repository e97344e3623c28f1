//! What the editor may ask.

use leat_diagram::MOST_SHAPES;
use lsp_server::{ErrorCode, Request, Response};
use lsp_types::request::{
    CodeActionRequest, Completion, DocumentSymbolRequest, GotoDefinition, HoverRequest, PrepareRenameRequest,
    References, Rename, Request as Kind,
};
use lsp_types::{
    CodeActionParams, DocumentSymbolParams, ReferenceParams, RenameParams, TextDocumentIdentifier,
    TextDocumentPositionParams,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::document::Document;
use crate::{Server, complete, hover, navigate, outline};

/// Gives a file's graph as SVG, or null while it has errors.
const GRAPH: &str = "leat/graph";

type Refusal = (ErrorCode, String);

pub fn capabilities() -> Value {
    json!({
        // Each change brings the whole text.
        "textDocumentSync": { "openClose": true, "change": 1, "save": true },
        "completionProvider": { "triggerCharacters": [".", "{", "|", "/", "#"] },
        "codeActionProvider": { "codeActionKinds": ["quickfix"] },
        "renameProvider": { "prepareProvider": true },
        "hoverProvider": true,
        "definitionProvider": true,
        "referencesProvider": true,
        "documentSymbolProvider": true,
    })
}

impl Server {
    pub(crate) async fn answer(&mut self, Request { id, method, params }: Request) -> Response {
        match self.result_of(&method, params).await {
            Ok(result) => Response::new_ok(id, result),
            Err((code, message)) => Response::new_err(id, code as i32, message),
        }
    }

    async fn result_of(&mut self, method: &str, params: Value) -> Result<Value, Refusal> {
        let refused = |message| (ErrorCode::RequestFailed, message);
        Ok(match method {
            Completion::METHOD => match self.cursor(read(params)?) {
                Some((file, at)) => json!(complete::at(&mut self.workspace, &file, at).await),
                None => Value::Null,
            },
            HoverRequest::METHOD => match self.cursor(read(params)?) {
                Some((file, at)) => json!(hover::at(&mut self.workspace, &file, at).await),
                None => Value::Null,
            },
            GotoDefinition::METHOD => {
                let cursor = self.cursor(read(params)?);
                json!(cursor.and_then(|(file, at)| navigate::definition(&mut self.workspace, &file, at)))
            }
            References::METHOD => {
                let ReferenceParams { text_document_position, context, .. } = read(params)?;
                let cursor = self.cursor(text_document_position);
                let with_declaration = context.include_declaration;
                json!(cursor.and_then(|(file, at)| navigate::references(
                    &mut self.workspace,
                    &file,
                    at,
                    with_declaration
                )))
            }
            PrepareRenameRequest::METHOD => {
                let cursor = self.cursor(read(params)?);
                json!(cursor.and_then(|(file, at)| navigate::renameable(&mut self.workspace, &file, at)))
            }
            Rename::METHOD => {
                let RenameParams { text_document_position, new_name, .. } = read(params)?;
                let Some((file, at)) = self.cursor(text_document_position) else { return Ok(Value::Null) };
                json!(navigate::rename(&mut self.workspace, &file, at, &new_name).map_err(refused)?)
            }
            DocumentSymbolRequest::METHOD => {
                let DocumentSymbolParams { text_document, .. } = read(params)?;
                json!(self.document(&text_document).as_ref().and_then(outline::of))
            }
            CodeActionRequest::METHOD => {
                let CodeActionParams { text_document, range, .. } = read(params)?;
                json!(self.document(&text_document).map(|file| self.diagnostics.quick_fixes(&file, range)))
            }
            GRAPH => json!(self.document(&read(params)?).and_then(|file| self.graph(&file))),
            _ => return Err((ErrorCode::MethodNotFound, format!("there is no method `{method}`"))),
        })
    }

    fn document(&self, named: &TextDocumentIdentifier) -> Option<Document> {
        self.workspace.document(&self.workspace.path_of(&named.uri)?)
    }

    fn cursor(&self, cursor: TextDocumentPositionParams) -> Option<(Document, usize)> {
        let file = self.document(&cursor.text_document)?;
        let at = file.offset(cursor.position);
        Some((file, at))
    }

    fn graph(&self, file: &Document) -> Option<String> {
        let flow = self.workspace.runtime(&file.path).ok()?.project.load(&file.path).ok()?;
        Some(flow.diagram()).filter(|it| it.count() <= MOST_SHAPES).map(|it| it.svg(&flow.graph.name, true))
    }
}

fn read<T: DeserializeOwned>(params: Value) -> Result<T, Refusal> {
    serde_json::from_value(params).map_err(|error| (ErrorCode::InvalidParams, error.to_string()))
}
