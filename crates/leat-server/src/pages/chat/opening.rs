//! The greeting and the first choices. As in Dify, `{{name}}` in them stands for an input.

use leat_core::{Map, Value as Given, print};
use serde_json::{Value, json};

use crate::apps::App;
use crate::pages::markdown::{self, Literal, Piece};

/// `inputs` are the conversation's, if it has begun.
pub fn of(app: &App, inputs: &Map) -> Value {
    let graph = &app.flow.graph;
    let agent = app.flow.agent.as_ref().map(|agent| &agent.settings);
    let (greeting, choices) =
        agent.map_or((&graph.opening.statement, &graph.opening.questions), |it| (&it.greeting, &it.menu_items));
    let shown = |given: &Given| app.runtime.masker().text(&print::text(given)).into_owned();
    let value_of = |input: &leat_core::input::Input| {
        app.pinned.get(&input.name).or(inputs.get(&input.name)).map_or_else(|| shown(&input.default), shown)
    };
    let values: Vec<_> = graph.inputs.iter().map(|input| (&*input.name, value_of(input))).collect();
    let plain = |piece| match piece {
        Piece::Markdown(text) => markdown::escaped(text),
        Piece::Literal(literal) => literal.html(),
    };
    json!({
        "html": greeting.as_ref().map(|text| markdown::html_of(pieces(text, &values))),
        "choices_html": Vec::from_iter(choices.iter().map(|text| pieces(text, &values).into_iter().map(plain).collect::<String>())),
    })
}

fn pieces<'a>(mut text: &'a str, values: &'a [(&str, String)]) -> Vec<Piece<'a>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("{{")
        && let Some((name, after)) = rest.split_once("}}")
    {
        let name = name.trim().trim_start_matches("inputs.");
        match values.iter().find(|(input, _)| *input == name) {
            Some((input, value)) => {
                pieces.extend([Piece::Markdown(before), Piece::Literal(Literal { text: value, input: Some(input) })])
            }
            None => pieces.push(Piece::Markdown(&text[..text.len() - after.len()])),
        }
        text = after;
    }
    pieces.push(Piece::Markdown(text));
    pieces
}
