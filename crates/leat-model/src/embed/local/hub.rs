//! Downloads a model from Hugging Face.

use std::fs::DirBuilder;
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use leat_core::effect::{Failure, FailureKind, HttpRequest, Timeouts};
use reqwest::Response;
use tempfile::NamedTempFile;

use super::blocking;
use super::config::{CONFIG, Config, POOLING_CONFIG, PROMPTS_CONFIG, SENTENCE_CONFIG, TOKENIZER, WEIGHTS};
use crate::Models;

const ENDPOINT: &str = "https://huggingface.co";
const OPTIONAL: [&str; 3] = [SENTENCE_CONFIG, POOLING_CONFIG, PROMPTS_CONFIG];
const REQUIRED: [&str; 3] = [CONFIG, TOKENIZER, WEIGHTS];
const UNREACHABLE: &str = "check the network, set HF_ENDPOINT to a mirror, or name a folder that holds the model";

impl Models {
    /// The folder in the cache that holds `org/name`, after fetching what it lacks.
    pub(super) async fn download(&self, repository: &str, cache: Option<&Path>) -> Result<PathBuf, Failure> {
        if !repository.split_once('/').is_some_and(|(org, name)| is_name(org) && is_name(name)) {
            return Err(Failure::fatal("this is not the name of a model on Hugging Face").hint("write `hf:org/name`"));
        }
        let folder = cache.map(|cache| cache.join(repository)).ok_or_else(|| {
            Failure::fatal("there is no cache folder to download it to")
                .hint("set HOME, or name a folder that holds the model")
        })?;
        // The weights come last, so an optional file that is missing beside them is one that the model does not have.
        if REQUIRED.iter().all(|file| folder.join(file).exists()) {
            return Ok(folder);
        }
        if io::stderr().is_terminal() {
            let _ = writeln!(io::stderr(), "Downloading {repository} to {}", folder.display());
        }
        self.fetch(repository, CONFIG, &folder).await?;
        // A model that cannot run is refused before its large files are fetched.
        Config::read(&folder)?;
        for file in OPTIONAL.into_iter().chain([TOKENIZER, WEIGHTS]) {
            self.fetch(repository, file, &folder).await?;
        }
        Ok(folder)
    }

    async fn fetch(&self, repository: &str, file: &str, folder: &Path) -> Result<(), Failure> {
        let path = folder.join(file);
        if path.exists() {
            return Ok(());
        }
        let endpoint = self.routes.variable("HF_ENDPOINT").unwrap_or_else(|| ENDPOINT.to_owned());
        let token = self.routes.variable("HF_TOKEN");
        let request = HttpRequest {
            url: format!("{}/{repository}/resolve/main/{file}", endpoint.trim_end_matches('/')),
            headers: token.iter().map(|token| ("authorization".into(), format!("Bearer {token}").into())).collect(),
            trusted_host: true,
            ..HttpRequest::default()
        };
        let result = match self.net.follow(&request).await {
            Ok(response) if response.status() == 200 => save(response, path).await,
            Ok(response) if response.status() == 404 && OPTIONAL.contains(&file) => Ok(()),
            Ok(response) => Err(refusal(&response)),
            Err(failure) if failure.kind == FailureKind::Final => Err(failure),
            Err(failure) => Err(failure.hint(UNREACHABLE)),
        };
        result.map_err(|failure| Failure { message: format!("cannot download {file}: {}", failure.message), ..failure })
    }
}

/// A name becomes part of a path and of an address, and must not lead out of either.
fn is_name(name: &str) -> bool {
    name.starts_with(|first| first != '.') && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_.".contains(it))
}

fn refusal(response: &Response) -> Failure {
    let status = response.status().as_u16();
    let hint = match status {
        401 | 403 => "check the model's name; if it is private or gated, set HF_TOKEN".to_owned(),
        404 => format!("check the model's name, and that it has {}", REQUIRED.join(", ")),
        _ => "try again later, or set HF_ENDPOINT to a mirror".to_owned(),
    };
    let failure = Failure::new(FailureKind::of_status(status), format!("the hub answered {status}")).hint(hint);
    Failure { retry_after_ms: leat_net::retry_after_ms(response.headers()), ..failure }
}

/// The file gets its name only when it is whole, and only its owner can read it.
async fn save(mut response: Response, path: PathBuf) -> Result<(), Failure> {
    let folder = path.parent().unwrap_or(&path).to_owned();
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    let created = builder.recursive(true).create(&folder).and_then(|()| NamedTempFile::new_in(&folder));
    let unwritable = move |error: io::Error| {
        Failure::fatal(format!("cannot write in {}: {error}", folder.display()))
            .hint("check the folder's permissions, and that the disk has room")
    };
    let mut file = created.map_err(&unwritable)?;
    let idle_timeout = Timeouts::default().read;
    loop {
        let chunk = tokio::time::timeout(Duration::from_secs(idle_timeout), response.chunk()).await.map_err(|_| {
            Failure::new(FailureKind::Transient, format!("timed out after {idle_timeout} s of silence"))
                .hint(UNREACHABLE)
        })?;
        match chunk.map_err(|error| leat_net::transport_failure(&error).hint(UNREACHABLE))? {
            Some(bytes) => file.write_all(&bytes).map_err(&unwritable)?,
            None => break,
        }
    }
    blocking(move || {
        file.as_file().sync_all().map_err(&unwritable)?;
        file.persist(path).map(drop).map_err(|failed| unwritable(failed.error))
    })
    .await
}
