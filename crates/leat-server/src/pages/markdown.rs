//! Markdown from a model or a document, as HTML that can do nothing.

use comrak::nodes::{NodeValue, TableAlignment};
use comrak::{Arena, Node, Options};
use leat_core::effect::PromptPart;

/// While Markdown is parsed, a literal's number stands between these two characters of private use.
const OPEN: char = '\u{f8f0}';
const CLOSE: char = '\u{f8f1}';

/// Text that was filled into Markdown, and is shown exactly.
pub struct Literal<'a> {
    pub text: &'a str,
    /// The input that it stands for, so that a page can keep it up to date.
    pub input: Option<&'a str>,
}

pub enum Piece<'a> {
    Markdown(&'a str),
    Literal(Literal<'a>),
}

impl<'a> From<&'a PromptPart> for Piece<'a> {
    fn from(part: &'a PromptPart) -> Piece<'a> {
        match part {
            PromptPart::Markdown(text) => Piece::Markdown(text),
            PromptPart::Literal(text) => Piece::Literal(Literal { text, input: None }),
        }
    }
}

impl Literal<'_> {
    /// `bdi` keeps the text's direction from reaching its neighbours. The tags have no quotes, since they may stand in
    /// a picture's `alt`.
    pub fn html(&self) -> String {
        let is_plain = |name: &&str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let input = self.input.filter(is_plain).map(|name| format!(" data-input={name}")).unwrap_or_default();
        format!("<bdi{input}>{}</bdi>", escaped(self.text))
    }
}

pub fn html(markdown: &str) -> String {
    html_of([Piece::Markdown(markdown)])
}

/// Raw HTML is shown as text. A picture from elsewhere becomes a link, since fetching it would tell its host something.
pub fn html_of<'a>(pieces: impl IntoIterator<Item = Piece<'a>>) -> String {
    let mut markdown = String::new();
    let mut literals = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Markdown(text) => markdown.extend(text.chars().filter(|c| ![OPEN, CLOSE].contains(c))),
            Piece::Literal(literal) => {
                markdown += &format!("{OPEN}{}{CLOSE}", literals.len());
                literals.push(literal);
            }
        }
    }
    let mut options = Options::default();
    options.extension.cjk_friendly_emphasis = true;
    options.extension.strikethrough = true;
    options.extension.table = true;
    options.render.hardbreaks = true;
    options.render.escape = true;
    let arena = Arena::new();
    let root = comrak::parse_document(&arena, &markdown, &options);
    for node in root.descendants().collect::<Vec<_>>() {
        defuse(node, &literals);
    }
    let mut html = String::new();
    comrak::format_html(root, &options, &mut html).expect("it is written to memory");
    fill(&html, &literals, Literal::html).replace("<table>", "<table tabindex=\"0\">")
}

fn defuse(node: Node<'_>, literals: &[Literal<'_>]) {
    let value = &mut node.data_mut().value;
    if let NodeValue::Link(link) | NodeValue::Image(link) = value {
        link.url = fill(&link.url, literals, |literal| literal.text.into());
        link.title = fill(&link.title, literals, |literal| literal.text.into());
    }
    match value {
        // These would go into attributes: a class, and an alignment that the page's policy forbids.
        NodeValue::CodeBlock(block) => block.info.clear(),
        NodeValue::Table(table) => table.alignments.fill(TableAlignment::None),
        NodeValue::HtmlBlock(block) => {
            *value = NodeValue::Raw(format!("<pre><code>{}</code></pre>\n", escaped(&block.literal)))
        }
        NodeValue::Image(image) if is_own_file(&image.url) => {}
        NodeValue::Link(link) | NodeValue::Image(link) if is_harmless(&link.url) => {
            *value = NodeValue::Link(link.clone())
        }
        NodeValue::Link(_) | NodeValue::Image(_) => {
            node.children().collect::<Vec<_>>().into_iter().for_each(|child| node.insert_before(child));
            node.detach();
        }
        _ => {}
    }
}

/// Puts each literal where its number stands.
fn fill<'a>(text: &str, literals: &[Literal<'a>], shown: impl Fn(&Literal<'a>) -> String) -> String {
    let mut pieces = text.split(OPEN);
    let first = pieces.next().unwrap_or_default().to_owned();
    let filled = |piece: &str| {
        let (number, rest) = piece.split_once(CLOSE)?;
        Some(shown(literals.get(number.parse::<usize>().ok()?)?) + rest)
    };
    pieces.fold(first, |text, piece| text + &filled(piece).unwrap_or_else(|| piece.into()))
}

pub fn escaped(text: &str) -> String {
    let mut html = String::new();
    comrak::html::escape(&mut html, text).expect("it is written to memory");
    html
}

fn is_own_file(url: &str) -> bool {
    let is_ours = ["/chat/", "/api/runs/", "/api/approvals/"].iter().any(|start| url.starts_with(start));
    is_ours && url.contains("/files/") && !url.contains("..")
}

fn is_harmless(url: &str) -> bool {
    is_own_file(url) || ["http://", "https://", "mailto:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme))
}

/// A message, in which only `code` is marked.
pub fn with_code(message: &str) -> String {
    if !message.matches('`').count().is_multiple_of(2) {
        return escaped(message);
    }
    let part = |(index, text)| if index % 2 == 0 { escaped(text) } else { format!("<code>{}</code>", escaped(text)) };
    message.split('`').enumerate().map(part).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_active_gets_through() {
        let shown = html(
            "**a** <img src=x onerror=y> [b](javascript:y) [c](//d) ![e](https://f/g?h) <javascript:y>\n\n<script>y</script>",
        );
        let expected = "<p><strong>a</strong> &lt;img src=x onerror=y&gt; b c <a href=\"https://f/g?h\">e</a> javascript:y</p>\n\
            <pre><code>&lt;script&gt;y&lt;/script&gt;</code></pre>\n";
        assert_eq!(shown, expected);
        assert_eq!(with_code("<b> `<i>` *c*"), "&lt;b&gt; <code>&lt;i&gt;</code> *c*");
    }

    #[test]
    fn what_was_filled_in_is_exact_wherever_it_stands() {
        let shown = |markdown: &str, text: &str| {
            let literal = || Piece::Literal(Literal { text, input: None });
            html_of(markdown.split('@').flat_map(|part| [literal(), Piece::Markdown(part)]).skip(1))
        };
        assert_eq!(shown("**@**", "2*3*4 `<b>"), "<p><strong><bdi>2*3*4 `&lt;b&gt;</bdi></strong></p>\n");
        assert_eq!(shown("```\n@\n```", "```\n# x"), "<pre><code><bdi>```\n# x</bdi>\n</code></pre>\n");
        assert_eq!(shown("[see](@)", "https://a/_b_"), "<p><a href=\"https://a/_b_\">see</a></p>\n");
        assert_eq!(shown("[see](@)", "javascript:y"), "<p>see</p>\n");
    }

    #[test]
    fn emphasis_holds_beside_chinese_punctuation() {
        assert_eq!(html("**注意：**请勿"), "<p><strong>注意：</strong>请勿</p>\n");
    }
}
