//! A rough split of a template's tags into tokens. MiniJinja's own lexer is not part of its stable API.

/// A word, a quoted string, or one other character.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    pub start: usize,
}

/// What stands inside one `{{ }}` or `{% %}`.
pub struct Tag<'a> {
    pub is_statement: bool,
    pub tokens: Vec<Token<'a>>,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    pub fn is_string(&self) -> bool {
        self.text.starts_with(['\'', '"'])
    }
}

impl<'a> Tag<'a> {
    /// The text of a token, or nothing past the end.
    pub fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    /// Where its last token ends.
    pub fn end(&self) -> usize {
        self.tokens.last().map_or(0, Token::end)
    }

    pub fn is(&self, statement: &str) -> bool {
        self.is_statement && self.text(0) == statement
    }

    /// Whether it is a `{% set name %}`, whose value is the text up to `{% endset %}`.
    pub fn opens_set_block(&self) -> bool {
        self.is("set") && !self.tokens.iter().any(|token| token.text == "=")
    }
}

pub fn tags(source: &str) -> Vec<Tag<'_>> {
    let mut tags = Vec::new();
    let mut at = 0;
    while let Some(brace) = source[at..].find('{') {
        at += brace + 1;
        match source.as_bytes().get(at) {
            Some(b'#') => at = source[at..].find("#}").map_or(source.len(), |end| at + end),
            Some(&opener @ (b'{' | b'%')) => {
                at += 1;
                let tag = read_tag(source, &mut at, opener == b'%');
                if tag.is("raw") {
                    at = end_of_raw(source, at);
                }
                tags.push(tag);
            }
            _ => {}
        }
    }
    tags
}

/// The tag that `source` begins with, and where its closing delimiter ends. `None` if it is never closed.
pub fn first_tag(source: &str) -> Option<(Tag<'_>, usize)> {
    let mut at = 2;
    let tag = read_tag(source, &mut at, source.starts_with("{%"));
    let end = at + source[at..].find('}')? + 1;
    let end = if tag.is_statement { end } else { end + 1 };
    Some((tag, end))
}

pub fn end_of_raw(source: &str, from: usize) -> usize {
    let mut statements = source[from..].match_indices("{%").map(|(at, _)| from + at);
    let ends = |at: &usize| source[at + 2..].trim_start_matches(['-', '+']).trim_start().starts_with("endraw");
    statements.find(ends).unwrap_or(source.len())
}

fn read_tag<'a>(source: &'a str, at: &mut usize, is_statement: bool) -> Tag<'a> {
    let closer = if is_statement { "%}" } else { "}}" };
    let mut tokens = Vec::new();
    let mut open_braces = 0;
    *at += usize::from(source[*at..].starts_with(['-', '+']));
    loop {
        let rest = source[*at..].trim_start();
        *at = source.len() - rest.len();
        if rest.is_empty() || (open_braces == 0 && rest.strip_prefix(['-', '+']).unwrap_or(rest).starts_with(closer)) {
            return Tag { is_statement, tokens };
        }
        let text = &rest[..token_length(rest)];
        open_braces += i32::from(text == "{") - i32::from(text == "}");
        tokens.push(Token { text, start: *at });
        *at += text.len();
    }
}

fn token_length(rest: &str) -> usize {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let mut chars = rest.char_indices();
    match chars.next() {
        Some((_, quote @ ('\'' | '"'))) => {
            while let Some((at, c)) = chars.next() {
                if c == quote {
                    return at + 1;
                } else if c == '\\' {
                    chars.next();
                }
            }
            rest.len()
        }
        Some((_, first)) if !in_word(first) => first.len_utf8(),
        _ => rest.find(|c| !in_word(c)).unwrap_or(rest.len()),
    }
}

/// What stands between the quotes of a string that has no escapes.
pub fn unquoted(token: &str) -> Option<&str> {
    let inside = ['\'', '"'].into_iter().find_map(|quote| token.strip_prefix(quote)?.strip_suffix(quote));
    inside.filter(|inside| !inside.contains('\\'))
}
