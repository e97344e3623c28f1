//! Finds an in-process model, loads it once and runs it off the async threads.

mod bert;
mod config;
mod encoder;
mod hub;
mod lanes;
mod layers;
mod modern_bert;
mod network;
mod weights;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use leat_core::effect::Failure;
use tokio::sync::{Mutex, OnceCell};

use self::encoder::{Encoder, Wanted};
use super::prompts::Prompts;
use super::{HUB_PREFIX, Purpose};
use crate::Models;

pub struct LocalModels {
    root: PathBuf,
    cache: Option<PathBuf>,
    /// A cell for each name, so that one model's download does not hold up another.
    loaded: Mutex<HashMap<String, Arc<OnceCell<Arc<Encoder>>>>>,
}

impl LocalModels {
    pub fn new(root: PathBuf, cache: Option<PathBuf>) -> LocalModels {
        LocalModels { root, cache, loaded: Mutex::default() }
    }
}

impl Models {
    pub(super) async fn embed_here(
        &self,
        model: &str,
        mut texts: Vec<String>,
        purpose: Purpose,
    ) -> Result<Vec<Vec<f32>>, Failure> {
        let usual = Prompts::by_name(model);
        self.run_here(model, move |encoder, wanted| {
            encoder.prompts.as_ref().unwrap_or(&usual).put_before(&mut texts, purpose);
            encoder.embed(&texts, wanted)
        })
        .await
    }

    pub(super) async fn rerank_here(
        &self,
        model: &str,
        query: String,
        passages: Vec<String>,
    ) -> Result<Vec<f32>, Failure> {
        self.run_here(model, move |encoder, wanted| encoder.rerank(&query, &passages, wanted)).await
    }

    async fn run_here<T: Send + 'static>(
        &self,
        model: &str,
        work: impl FnOnce(&Encoder, &Wanted) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let run = async {
            let cell = self.local.loaded.lock().await.entry(model.to_owned()).or_default().clone();
            let encoder = cell.get_or_try_init(|| self.load(model)).await?.clone();
            // A blocking task outlives its future, and would keep the process from ending.
            let waiting = Arc::new(());
            let wanted = Arc::downgrade(&waiting);
            blocking(move || work(&encoder, &wanted)).await
        };
        run.await.map_err(|failure| Failure { message: format!("model `{model}`: {}", failure.message), ..failure })
    }

    async fn load(&self, model: &str) -> Result<Arc<Encoder>, Failure> {
        let folder = match model.strip_prefix(HUB_PREFIX) {
            Some(repository) => self.download(repository, self.local.cache.as_deref()).await?,
            None => self.local.root.join(model.trim_start_matches("./")),
        };
        blocking(move || Encoder::load(&folder).map(Arc::new)).await
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(|error| Failure::fatal(error.to_string()))?
}
