//! Forgiving access to the tree: what is missing or null reads as empty.

use leat_core::{Name, Span, Value};
use leat_yaml::Yaml;

#[derive(Clone, Copy)]
pub struct Data<'y> {
    pub yaml: Option<&'y Yaml>,
    /// The value's span. For a missing value, the span of its nearest parent.
    pub span: Span,
}

impl<'y> Data<'y> {
    pub fn new(yaml: &'y Yaml) -> Data<'y> {
        Data { yaml: Some(yaml).filter(|yaml| !yaml.is_null()), span: yaml.span }
    }

    pub fn get(self, key: &str) -> Data<'y> {
        self.yaml.and_then(|yaml| yaml.get(key)).map_or(Data { yaml: None, ..self }, Data::new)
    }

    pub fn or(self, other: Data<'y>) -> Data<'y> {
        if self.exists() { self } else { other }
    }

    pub fn exists(self) -> bool {
        self.yaml.is_some()
    }

    pub fn items(self) -> impl Iterator<Item = Data<'y>> + Clone {
        self.yaml.map_or(&[][..], Yaml::items).iter().map(Data::new)
    }

    pub fn entries(self) -> impl Iterator<Item = (Name, Data<'y>)> {
        self.yaml.map_or(&[][..], Yaml::entries).iter().map(|entry| (entry.key.clone(), Data::new(&entry.value)))
    }

    pub fn is_list(self) -> bool {
        self.yaml.is_some_and(|yaml| matches!(yaml.data, leat_yaml::Data::List(_)))
    }

    /// A scalar as it is spelled, whatever its type.
    pub fn text(self) -> &'y str {
        self.yaml.and_then(Yaml::spelling).map_or("", |text| text)
    }

    pub fn name(self) -> Name {
        self.text().into()
    }

    pub fn filled(self) -> Option<Name> {
        (!self.text().trim().is_empty()).then(|| self.name())
    }

    /// It is there, and is a text with nothing in it.
    pub fn is_blank(self) -> bool {
        self.yaml.and_then(Yaml::spelling).is_some_and(|text| text.trim().is_empty())
    }

    pub fn is_on(self) -> bool {
        matches!(&*self.text().to_lowercase(), "true" | "yes" | "on" | "1")
    }

    /// For a switch that is on by default: it is there, and is not on.
    pub fn is_off(self) -> bool {
        self.exists() && !self.is_on()
    }

    /// Itself, if its `enabled` is on.
    pub fn enabled(self) -> Option<Data<'y>> {
        self.get("enabled").is_on().then_some(self)
    }

    pub fn number(self) -> Option<f64> {
        Value::parse_number(self.text())?.as_f64()
    }

    /// A number that is not negative, as a whole one.
    pub fn count(self) -> Option<u64> {
        self.number().filter(|number| *number >= 0.0).map(|number| number as u64)
    }
}
