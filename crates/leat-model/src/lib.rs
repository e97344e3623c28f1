//! Calls to language models, through the `genai` library, and to models that embed and rerank.

mod chat;
mod embed;
mod errors;
mod options;
mod providers;

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::Limits;
use leat_net::Net;

use crate::embed::LocalModels;
pub use crate::embed::Purpose;
pub use crate::providers::{Provider, Routes, Target};

pub struct Models {
    pub routes: Routes,
    net: Arc<Net>,
    limits: Limits,
    local: LocalModels,
}

impl Models {
    /// The folder of a model is found from `root`, and downloaded models are kept in `cache`.
    pub fn new(routes: Routes, net: Arc<Net>, limits: Limits, root: PathBuf, cache: Option<PathBuf>) -> Models {
        Models { routes, net, limits, local: LocalModels::new(root, cache) }
    }
}
