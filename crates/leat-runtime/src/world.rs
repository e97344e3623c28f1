//! Answers effects for real.

use std::time::Duration;

use leat_core::effect::{
    CodeRequest, Failure, HttpBody, HttpRequest, HttpResponse, ModelRequest, Outcome, Request, SearchRequest,
};
use leat_core::file::File;
use leat_core::{Name, Value, print};
use leat_knowledge::Search;
use leat_net::Part;

use crate::Project;

/// How much of what code prints is kept.
const LOG_CHARS: usize = 64 * 1024;

impl Project {
    /// A model's text goes to `on_text` as it arrives. The larger futures are boxed, so that a small call stays small.
    pub(crate) async fn perform(&self, request: &Request, on_text: impl FnMut(&str)) -> Outcome {
        let outcome = match request {
            Request::Http(request) => Box::pin(self.http(request)).await.map(Outcome::Http),
            Request::Model(request) => Box::pin(self.model(request, on_text)).await,
            Request::Code(request) => Box::pin(self.run_code(request)).await,
            Request::Search(request) => Box::pin(self.search(request)).await,
            Request::Tool(request) => Box::pin(self.call_tool(request)).await.map(Outcome::Outputs),
            Request::Extract(files) => self.extract(files).await,
            Request::Equip(request) => {
                Box::pin(self.equip(request, false)).await.map(|it| Outcome::Value(Value::of(&it)))
            }
            Request::Skill(request) => {
                self.load_skill(request).map(|text| Outcome::Outputs(leat_core::map! { "text" => text }))
            }
            Request::Command(request) => {
                Box::pin(leat_tools::run_command(request, ".".as_ref())).await.map(Outcome::Outputs)
            }
            Request::Agent(_) => Err(Failure::fatal("only its own machine can answer for an agent")),
            Request::Approval(_) => Err(Failure::fatal("only a person can answer an approval")),
            Request::Timer { ms } => {
                tokio::time::sleep(Duration::from_millis(*ms)).await;
                Ok(Outcome::Elapsed)
            }
        };
        outcome.unwrap_or_else(Outcome::Failed)
    }

    pub async fn http(&self, request: &HttpRequest) -> Result<HttpResponse, Failure> {
        let encoded = match &request.body {
            Some(HttpBody::Multipart(parts)) => {
                Some(HttpRequest { body: Some(self.encode_form(parts)?), ..request.clone() })
            }
            Some(HttpBody::File(file)) => {
                let body = HttpBody::Bytes { media_type: file.mime_type.clone(), bytes: self.files.get(file)?.into() };
                Some(HttpRequest { body: Some(body), ..request.clone() })
            }
            _ => None,
        };
        let reply = self.net.send(encoded.as_ref().unwrap_or(request)).await?;
        let store =
            || self.files.put(&reply.file_name(), reply.media_type().as_ref().map(|it| it.essence_str()), &reply.bytes);
        Ok(reply.response(reply.is_binary().then(store).transpose()?.into_iter().map(Value::from).collect()))
    }

    fn encode_form(&self, parts: &[(Name, Value)]) -> Result<HttpBody, Failure> {
        let content = |(_, value): &(Name, Value)| match File::of(value) {
            Some(file) => Ok((self.files.get(&file)?, Some(file))),
            None => Ok((print::text(value).as_bytes().to_vec(), None)),
        };
        let contents = parts.iter().map(content).collect::<Result<Vec<_>, Failure>>()?;
        let parts = parts.iter().zip(&contents).map(|((name, _), (bytes, file))| Part {
            name,
            bytes,
            file: file.as_ref().map(|it| (&*it.name, &*it.mime_type)),
        });
        Ok(leat_net::multipart(&parts.collect::<Vec<_>>()))
    }

    async fn model(&self, request: &ModelRequest, on_text: impl FnMut(&str)) -> Result<Outcome, Failure> {
        self.models.chat(request, &|file| self.files.get(file), on_text).await.map(Outcome::Model)
    }

    async fn run_code(&self, request: &CodeRequest) -> Result<Outcome, Failure> {
        let ran = self.sandbox.run(request).await;
        let printed = ran.stdout + &ran.stderr;
        let log = (!printed.is_empty()).then(|| self.masker().message(&print::excerpt(&printed, LOG_CHARS)).into());
        match ran.result {
            Ok(result) => Ok(Outcome::Code { result, log }),
            Err(error) => Err(Failure { log, ..error.into() }),
        }
    }

    async fn search(&self, request: &SearchRequest) -> Result<Outcome, Failure> {
        let SearchRequest { query, bases, top_k, score_threshold, rerank } = request;
        let bases = bases.iter().map(|base| &**base).collect();
        let search = Search {
            query,
            bases,
            top_k: *top_k,
            min_score: score_threshold.unwrap_or(0.0),
            mode: None,
            rerank: *rerank,
        };
        let hits = self.knowledge()?.search(&search).await?;
        Ok(Outcome::Value(hits.into_iter().enumerate().map(|(rank, hit)| hit.into_value(rank)).collect()))
    }

    /// Gives a list of texts, one for each file.
    async fn extract(&self, files: &[File]) -> Result<Outcome, Failure> {
        let (store, files, max_bytes) = (self.files.clone(), files.to_vec(), self.settings.limits.text_bytes);
        let text = move |file: &File| {
            let name = if file.name.to_lowercase().ends_with(&*file.extension) {
                file.name.to_string()
            } else {
                format!("{}{}", file.name, file.extension)
            };
            let documents = leat_documents::extract(&name, &store.get(file)?, max_bytes);
            let documents =
                documents.map_err(|failure| Failure { message: format!("{name}: {}", failure.message), ..failure })?;
            Ok(Value::from(documents.into_iter().map(|document| document.text).collect::<Vec<_>>().join("\n\n")))
        };
        let texts =
            tokio::task::spawn_blocking(move || files.iter().map(text).collect::<Result<Value, Failure>>()).await;
        texts.unwrap_or_else(|error| Err(Failure::fatal(error.to_string()))).map(Outcome::Value)
    }

    /// Whether a test may make this call without a mock: it stays on this machine, and needs no key or download.
    pub(crate) fn is_local(&self, request: &Request) -> bool {
        let by_keyword = |base: &Name| {
            self.settings.knowledge.get(&**base).is_some_and(|it| it.model.is_none() && !it.paths.is_empty())
        };
        match request {
            Request::Code(_) | Request::Extract(_) | Request::Skill(_) | Request::Agent(_) => true,
            Request::Search(search) => !search.rerank && search.bases.iter().all(by_keyword),
            Request::Tool(tool) => {
                matches!(&*tool.name, "calculator" | "datetime" | "json") || self.published_flow(&tool.name).is_some()
            }
            _ => false,
        }
    }
}
