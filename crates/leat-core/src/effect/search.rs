//! Searches of knowledge bases.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::print;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SearchRequest {
    pub query: Arc<str>,
    pub bases: Vec<Name>,
    pub top_k: usize,
    pub score_threshold: Option<f64>,
    pub rerank: bool,
    #[serde(skip_serializing_if = "Filter::is_empty")]
    pub filter: Filter,
}

/// Which documents are searched: for each name, a document's metadata must have one of the values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Filter(pub BTreeMap<String, Vec<String>>);

impl Filter {
    /// Null stands for no value, so a tenant that was left unset finds nothing.
    pub fn of(wanted: &Map) -> Filter {
        let texts = |value: &Value| {
            let values = value.as_array().unwrap_or(std::slice::from_ref(value));
            values.iter().filter(|it| !it.is_null()).map(|it| print::text(it).to_string()).collect()
        };
        Filter(wanted.iter().map(|(name, value)| (name.to_string(), texts(value))).collect())
    }

    /// From texts like `tenant=acme`. A name that comes twice has both values.
    pub fn of_pairs<'a>(pairs: impl IntoIterator<Item = &'a str>) -> Result<Filter, String> {
        let mut filter = Filter::default();
        for pair in pairs {
            let split = pair.split_once('=').filter(|(name, _)| !name.trim().is_empty());
            let (name, value) = split.ok_or_else(|| format!("`{pair}` is not of the form NAME=VALUE"))?;
            filter.0.entry(name.trim().into()).or_default().push(value.trim().into());
        }
        Ok(filter)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// Where in its document a passage is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// From 1.
    Page(usize),
    Sheet(String),
}

impl Place {
    pub fn page(&self) -> Option<usize> {
        if let Place::Page(page) = self { Some(*page) } else { None }
    }

    pub fn sheet(&self) -> Option<&str> {
        if let Place::Sheet(name) = self { Some(name) } else { None }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Page(page) => write!(f, "page {page}"),
            Place::Sheet(name) => write!(f, "sheet {name}"),
        }
    }
}
