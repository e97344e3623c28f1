//! What stands in for `local/` in a build without that feature.

use std::path::PathBuf;

use leat_core::effect::Failure;

use super::Purpose;
use crate::Models;

pub struct LocalModels;

impl LocalModels {
    pub fn new(_root: PathBuf, _cache: Option<PathBuf>) -> LocalModels {
        LocalModels
    }

    fn left_out(&self, model: &str) -> Failure {
        Failure::fatal(format!("model `{model}` runs in leat's own process, and this leat was built without that"))
            .hint("build it again without `--no-default-features`")
    }
}

impl Models {
    pub(super) async fn embed_here(&self, model: &str, _: Vec<String>, _: Purpose) -> Result<Vec<Vec<f32>>, Failure> {
        Err(self.local.left_out(model))
    }

    pub(super) async fn rerank_here(&self, model: &str, _: String, _: Vec<String>) -> Result<Vec<f32>, Failure> {
        Err(self.local.left_out(model))
    }
}
