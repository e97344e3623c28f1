//! What `import` and `compile` both need to write a file.

use leat_core::step::AuthScheme;
use leat_core::{Name, Value};

pub fn list<T: Into<Value>>(items: impl IntoIterator<Item = T>) -> Value {
    items.into_iter().map(Into::into).collect()
}

/// The name itself, or else the first of `name_2`, `name_3`… that is free.
pub fn unused(name: &str, is_taken: impl Fn(&str) -> bool) -> Name {
    let mut candidate = name.to_owned();
    let mut number = 1;
    while is_taken(&candidate) {
        number += 1;
        candidate = format!("{name}_{number}");
    }
    candidate.into()
}

pub fn is_identifier(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Flows and apps spell these alike.
pub fn scheme_name(scheme: AuthScheme) -> &'static str {
    match scheme {
        AuthScheme::Bearer => "bearer",
        AuthScheme::Basic => "basic",
        AuthScheme::Custom => "custom",
    }
}
