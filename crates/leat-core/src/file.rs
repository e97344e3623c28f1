//! File values. A file's bytes are stored once under their hash, and steps pass this description of it.

use serde::{Deserialize, Serialize};

use crate::types::Type;
use crate::value::{Name, Value};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    pub name: Name,
    /// With its dot, in lower case; empty if there is none.
    pub extension: Name,
    pub mime_type: Name,
    /// `image`, `audio`, `video` or `document`.
    #[serde(rename = "type")]
    pub kind: Name,
    pub size: u64,
    pub hash: Name,
    /// [`File::URL_PREFIX`], the hash and the extension.
    pub url: Name,
    /// The charset that its sender declared.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub charset: Option<Name>,
}

impl File {
    /// What the address of every stored file begins with. Each face replaces it with one that its user can open.
    pub const URL_PREFIX: &str = "leat://files/";

    /// `None` unless the value describes a file.
    pub fn of(value: &Value) -> Option<File> {
        value
            .get("hash")?
            .as_str()
            .filter(|hash| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
        value.to_record().ok()
    }

    /// The files in a value that is a file or null, or lists of those. `None` if it holds anything else.
    pub fn all_in(value: &Value) -> Option<Vec<File>> {
        match value {
            Value::Null => Some(Vec::new()),
            Value::Array(items) => {
                items.iter().map(File::all_in).collect::<Option<Vec<_>>>().map(|lists| lists.concat())
            }
            one => File::of(one).map(|file| vec![file]),
        }
    }

    pub fn names(files: &[File]) -> Value {
        files.iter().map(|file| file.name.clone().into()).collect()
    }

    pub fn is_image(&self) -> bool {
        self.mime_type.starts_with("image/")
    }

    /// Whether a model takes it as it is.
    pub fn is_viewable(&self) -> bool {
        self.is_image() || &*self.mime_type == "application/pdf"
    }

    /// The type of its keys.
    pub fn record() -> Type {
        let texts = ["name", "extension", "mime_type", "type", "hash", "url"].map(|key| (key, Type::String));
        Type::record(texts.into_iter().chain([("size", Type::Number)]))
    }
}

impl From<File> for Value {
    fn from(file: File) -> Value {
        Value::of(&file)
    }
}
