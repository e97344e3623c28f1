//! Calls to language models, through the `genai` library.

mod chat;
mod errors;
mod providers;

use std::sync::Arc;

use leat_core::Limits;
use leat_net::Net;

pub use crate::providers::{Provider, Routes, Target};

pub struct Models {
    pub routes: Routes,
    net: Arc<Net>,
    limits: Limits,
}

impl Models {
    pub fn new(routes: Routes, net: Arc<Net>, limits: Limits) -> Models {
        Models { routes, net, limits }
    }
}
