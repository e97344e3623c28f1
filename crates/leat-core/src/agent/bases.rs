//! Which bases an agent searches, and which of their documents.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::effect::Filter;
use crate::value::{Map, Name, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BaseChoice {
    Whole(Name),
    Filtered { name: Name, filter: Map },
}

impl BaseChoice {
    pub fn name(&self) -> &Name {
        let (BaseChoice::Whole(name) | BaseChoice::Filtered { name, .. }) = self;
        name
    }

    /// Whether a filter's value stands for the user, which is the one reference that it may hold.
    pub fn is_user(text: &str) -> bool {
        text.split_whitespace().collect::<String>() == "{{sys.user}}"
    }

    pub fn filter(&self, user: &Value) -> Filter {
        let BaseChoice::Filtered { filter, .. } = self else { return Filter::default() };
        let mut filter = Filter::of(filter);
        for values in filter.0.values_mut() {
            if values.extract_if(.., |value| BaseChoice::is_user(value)).count() > 0 {
                values.extend(user.as_str().filter(|user| !user.is_empty()).map(String::from));
            }
        }
        filter
    }
}

impl From<Name> for BaseChoice {
    fn from(name: Name) -> BaseChoice {
        BaseChoice::Whole(name)
    }
}

impl JsonSchema for BaseChoice {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "BaseChoice".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "type": ["string", "object"],
            "properties": {
                "name": { "type": "string" },
                "filter": {
                    "type": "object",
                    "description": "The metadata that a document must have. A value may be a list, or `{{ sys.user }}`.",
                    "additionalProperties": { "type": ["string", "number", "boolean", "array"] },
                },
            },
            "required": ["name", "filter"],
            "additionalProperties": false,
        })
    }
}
