//! Who may answer an approval. An admin may answer any.

use serde::{Deserialize, Serialize};

use crate::value::Name;

/// The roles that an approval names, or that a key has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Roles(Vec<Name>);

impl Roles {
    /// The role of an approval or a key that names none.
    pub const STAFF: &str = "staff";
    /// The run's own user. No key has this role.
    pub const USER: &str = "user";

    /// A role as it is compared, or what is wrong with it.
    pub fn name(given: &str) -> Result<Name, String> {
        let name = given.trim().to_lowercase();
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'));
        if name.is_empty() || !is_plain {
            return Err(format!("`{given}` cannot name a role, which is one word of letters, digits, `-` and `_`"));
        }
        Ok(name.into())
    }

    pub fn names(&self) -> &[Name] {
        &self.0
    }

    pub fn is_default(&self) -> bool {
        matches!(&self.0[..], [only] if &**only == Roles::STAFF)
    }

    pub fn has_user(&self) -> bool {
        self.0.iter().any(|role| &**role == Roles::USER)
    }

    pub fn overlaps(&self, other: &Roles) -> bool {
        self.0.iter().any(|role| other.0.contains(role))
    }
}

impl Default for Roles {
    fn default() -> Roles {
        Roles(vec![Roles::STAFF.into()])
    }
}

/// No names at all mean the default.
impl FromIterator<Name> for Roles {
    fn from_iter<T: IntoIterator<Item = Name>>(names: T) -> Roles {
        let names = Vec::from_iter(names);
        if names.is_empty() { Roles::default() } else { Roles(names) }
    }
}
