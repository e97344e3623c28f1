//! JSON bodies. Dify repairs one after filling it in. Here the author's text is repaired, so no value can change its
//! shape.

use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};
use leat_core::expr::{Part, Ref, Template, View};
use leat_core::step::Body;
use leat_core::{Code, Value};

use super::{Data, Lowering};

/// Marks both ends of a reference's number. It is a letter, so that outside quotes the reference is one word.
const MARK: char = '\u{a66e}';

impl Lowering<'_> {
    pub(super) fn json_body(&self, text: Data<'_>) -> Body {
        let template = self.template(text);
        let parse = |template: &Template| mended(template, View::Plain).parse_json();
        let json = parse(&template).or_else(|error| repaired(&template).and_then(|it| parse(&it).ok()).ok_or(error));
        json.map(Body::Json).unwrap_or_else(|error| {
            let hint = "it is sent as it is written, with what is inside quotes escaped";
            self.warn(Code::BadJson, text.span, format!("this body is not JSON: {error}"), hint);
            Body::Text(mended(&template, View::JsonEscaped))
        })
    }
}

fn repaired(template: &Template) -> Option<Template> {
    let marked = template.parts.iter().enumerate().map(|(index, part)| match part {
        Part::Text(text) => (!text.contains(MARK)).then(|| text.to_string()),
        _ => Some(format!("{MARK}{index}{MARK}")),
    });
    let json = strict(&marked.collect::<Option<String>>()?)?;
    let parts = json.split(MARK).enumerate().map(|(position, piece)| match position % 2 {
        0 => Some(Part::Text(piece.into())),
        _ => template.parts.get(piece.parse::<usize>().ok()?).cloned(),
    });
    Some(Template { parts: parts.collect::<Option<_>>()?, span: template.span })
}

/// Forgives single quotes, bare keys, comments, Python's constants, and commas too many or too few.
fn strict(loose: &str) -> Option<String> {
    let mut rest = loose;
    let mut json = String::new();
    let mut after_value = false;
    while !rest.trim_start().is_empty() {
        let (token, written) = first_token(rest.trim_start())?;
        // Two values that touch, as in `1{{#a.b#}}`, were meant as one.
        let touches = rest.starts_with(written) && loose[..loose.len() - rest.len()].ends_with(|c| !"}],/".contains(c));
        rest = &rest.trim_start()[written.len()..];
        let text = match &token {
            Token::Comma | Token::CommentLine(_) | Token::CommentBlock(_) => continue,
            Token::String(text) => Value::from(&**text).to_string(),
            Token::Word(_) | Token::Number(_) if rest.trim_start().starts_with(':') => Value::from(written).to_string(),
            Token::Word("True" | "False") => written.to_lowercase(),
            Token::Word("None") => "null".into(),
            _ => written.into(),
        };
        if after_value && !touches && !matches!(token, Token::Colon | Token::CloseBrace | Token::CloseBracket) {
            json.push(',');
        }
        json.push_str(&text);
        after_value = !matches!(token, Token::Colon | Token::OpenBrace | Token::OpenBracket);
    }
    Some(json)
}

/// With the text that spells it.
fn first_token(text: &str) -> Option<(Token<'_>, &str)> {
    // The scanner takes a word only where it is a key.
    let word = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-').next()?;
    if word.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return Some((Token::Word(word), word));
    }
    // The extended escapes would drop the backslash of one that is unknown.
    let options = ScannerOptions { allow_extended_string_escapes: false, ..ScannerOptions::default() };
    let mut scanner = Scanner::new(text, &options);
    Some((scanner.scan().ok()??, &text[..scanner.token_end()]))
}

/// Forgives a trailing comma, and a line break inside quotes. A reference gets the view `inside` between quotes, and
/// the JSON view elsewhere.
fn mended(template: &Template, inside: View) -> Template {
    let mut quoted = false;
    let mut escaped = false;
    let mend = |part: &Part| match part {
        Part::Ref(reference) => Part::Ref(Ref { view: if quoted { inside } else { View::Json }, ..reference.clone() }),
        Part::Formula(_) => part.clone(),
        Part::Text(text) => {
            let mut mended = String::new();
            for (at, c) in text.char_indices() {
                quoted ^= c == '"' && !escaped;
                escaped = c == '\\' && !escaped;
                match c {
                    ',' if !quoted && text[at + 1..].trim_start().starts_with(['}', ']']) => {}
                    '\0'..' ' if quoted => mended.push_str(&format!("\\u{:04x}", c as u32)),
                    '\u{a0}' | '\u{3000}' if !quoted => mended.push(' '),
                    _ => mended.push(c),
                }
            }
            Part::Text(mended.into())
        }
    };
    Template { parts: template.parts.iter().map(mend).collect(), span: template.span }
}
