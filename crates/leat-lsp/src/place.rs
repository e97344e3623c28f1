//! Where an offset is in a YAML tree.

use leat_core::{Name, Span};
use leat_yaml::{Entry, Yaml};

/// It stands for an item of a list in [`Place::keys`].
pub const ITEM: &str = "-";

/// A key or a scalar.
pub struct Place {
    /// From the outside in: each map or list, with the key that leads on from it.
    pub trail: Vec<(Yaml, Name)>,
    pub is_key: bool,
    pub span: Span,
    pub text: Name,
}

impl Place {
    pub fn at(yaml: &Yaml, at: usize) -> Option<Place> {
        let holds = |span: Span| span.start <= at && at <= span.end;
        if let Some(text) = yaml.spelling() {
            return holds(yaml.span).then(|| Place {
                trail: Vec::new(),
                is_key: false,
                span: yaml.span,
                text: text.clone(),
            });
        }
        let in_entry = |Entry { key, key_span, value }: &Entry| {
            let on_key =
                holds(*key_span).then(|| Place { trail: Vec::new(), is_key: true, span: *key_span, text: key.clone() });
            Some((on_key.or_else(|| Place::at(value, at))?, key.clone()))
        };
        let in_item = |item| Some((Place::at(item, at)?, ITEM.into()));
        let (mut place, key) =
            yaml.entries().iter().find_map(in_entry).or_else(|| yaml.items().iter().find_map(in_item))?;
        place.trail.insert(0, (yaml.clone(), key));
        Some(place)
    }

    pub fn keys(&self) -> Vec<&str> {
        self.trail.iter().map(|(_, key)| &**key).collect()
    }

    /// The entry whose key or value it is.
    pub fn entry(&self) -> Option<&Entry> {
        self.trail.last().and_then(|(map, key)| map.entry(key))
    }

    /// Whether its text is an expression, even without braces.
    pub fn is_expression(&self) -> bool {
        let is_condition = matches!(self.keys()[..], [.., "if" | "when" | "until"] | [.., "all" | "any", ITEM]);
        !self.is_key && (is_condition || matches!(self.keys()[..], ["scores", _]))
    }
}

pub fn text_at<'y>(map: &'y Yaml, key: &str) -> Option<&'y str> {
    map.get(key)?.spelling().map(|text| &**text)
}
