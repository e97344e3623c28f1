//! Markdown from a model or a document, as HTML that can do nothing.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

fn is_own_file(url: &str) -> bool {
    (url.starts_with("/chat/") || url.starts_with("/api/runs/")) && url.contains("/files/") && !url.contains("..")
}

fn is_harmless(url: &str) -> bool {
    is_own_file(url) || ["http://", "https://", "mailto:"].iter().any(|scheme| url.to_lowercase().starts_with(scheme))
}

/// Raw HTML is shown as text. A picture from elsewhere becomes a link, since fetching it would tell its host something.
pub fn html(markdown: &str) -> String {
    // What to write when each open link or picture ends.
    let mut closers = Vec::new();
    let events = Parser::new_ext(markdown, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES).filter_map(
        |event| match event {
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented))),
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
            Event::SoftBreak => Some(Event::HardBreak),
            Event::Start(Tag::Table(columns)) => {
                Some(Event::Start(Tag::Table(vec![pulldown_cmark::Alignment::None; columns.len()])))
            }
            Event::Start(Tag::Image { ref dest_url, .. }) if is_own_file(dest_url) => {
                closers.push(Some(TagEnd::Image));
                Some(event)
            }
            Event::Start(
                Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id },
            ) => {
                let kept = is_harmless(&dest_url) || link_type == pulldown_cmark::LinkType::Email;
                closers.push(kept.then_some(TagEnd::Link));
                kept.then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => closers.pop().flatten().map(Event::End),
            other => Some(other),
        },
    );
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    html
}

/// A message, in which only `code` is marked.
pub fn with_code(message: &str) -> String {
    let is_paired = message.matches('`').count().is_multiple_of(2);
    let part = |(index, text): (usize, &'_ str)| match index % 2 {
        0 => Event::Text(text.to_owned().into()),
        _ => Event::Code(text.to_owned().into()),
    };
    let parts = if is_paired { message.split('`').collect() } else { vec![message] };
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, parts.into_iter().enumerate().map(part));
    html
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
}
