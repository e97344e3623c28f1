//! Calls to language models, and to models that embed and rerank.
//!
//! [`Routes`] turns a model's name into a [`Target`], by the table in `providers`. `call` makes a request fit that
//! target, a module of `protocols` words it and reads the reply, and `adjust` changes what the model refuses.

mod adjust;
mod call;
mod chat;
mod clouds;
mod draft;
mod embed;
mod errors;
mod frames;
mod prices;
mod protocols;
mod providers;
mod routes;
mod thought;
mod throttle;
mod transport;

use std::path::PathBuf;
use std::sync::Arc;

use leat_core::Limits;
use leat_net::Net;

use crate::adjust::Lessons;
use crate::clouds::Clouds;
use crate::embed::LocalModels;
pub use crate::embed::Purpose;
pub use crate::routes::{Routes, Target};

type Json = serde_json::Value;
type JsonMap = serde_json::Map<String, Json>;

pub struct Models {
    pub routes: Routes,
    net: Arc<Net>,
    limits: Limits,
    clouds: Clouds,
    lessons: Lessons,
    local: LocalModels,
}

impl Models {
    /// The folder of a model is found from `root`, and downloaded models are kept in `cache`.
    pub fn new(routes: Routes, net: Arc<Net>, limits: Limits, root: PathBuf, cache: Option<PathBuf>) -> Models {
        let clouds = Clouds::new(routes.variables.clone(), net.clone());
        Models { routes, net, limits, clouds, lessons: Lessons::default(), local: LocalModels::new(root, cache) }
    }
}
