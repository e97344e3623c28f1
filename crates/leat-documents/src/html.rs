//! The readable text of a web page.

use std::collections::BTreeMap;

use dom_query::NodeRef;
use leat_core::effect::Failure;
use serde::{Deserialize, Serialize};

use crate::Document;
use crate::markdown::{Markdown, Table, first_heading, one_line};

const UNSEEN: &[&str] = &["head", "script", "style", "noscript", "template", "svg", "iframe", "select", "title"];
#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "address", "article", "aside", "blockquote", "caption", "center", "dd", "details", "div", "dl", "dt", "fieldset",
    "figcaption", "figure", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav",
    "ol", "p", "pre", "section", "summary", "table", "td", "th", "tr", "ul",
];

/// Deeper elements lose their structure, which bounds the stack.
const MAX_DEPTH: usize = 128;

const MAX_SPAN: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Page {
    pub title: String,
    pub description: String,
    pub text: String,
}

/// How much of a page is kept. Each includes those before it.
#[derive(Clone, Copy, PartialEq, PartialOrd, Serialize, Deserialize)]
pub enum Keep {
    MainText,
    /// Where manuals put their notes and warnings.
    Asides,
    /// Where an invoice has its sender and its total.
    HeadersAndFooters,
    /// Navigation too, and what is hidden.
    Everything,
}

struct Walker {
    markdown: Markdown,
    /// The text of the block that is being read.
    inline: String,
    /// The next number of each open list, unless it has bullets.
    lists: Vec<Option<usize>>,
    /// Whether the next text begins an item.
    in_item: bool,
    keep: Keep,
    limit: usize,
}

/// The main text alone, without asides.
pub fn web_page(html: &str) -> Page {
    // Only a table of absurd spans grows this much, and the text before it is kept.
    convert(html, html.len().saturating_mul(8).max(1 << 20), Keep::MainText).0
}

pub fn read(html: &str, limit: usize, keep: Keep) -> Result<Document, Failure> {
    let (page, outcome) = convert(html, limit, keep);
    outcome.map(|()| Document::new(Some(page.title), page.text))
}

fn convert(html: &str, limit: usize, keep: Keep) -> (Page, Result<(), Failure>) {
    let dom = dom_query::Document::from(html);
    mark_meaning(&dom);
    let walk = |keep| {
        let markdown = Markdown::new(limit);
        let mut walker = Walker { markdown, inline: String::new(), lists: Vec::new(), in_item: false, keep, limit };
        let outcome = walker.block(dom.root(), 0);
        (walker.markdown.text, outcome)
    };
    let (text, outcome) = match walk(keep) {
        // A short page may have all its text in a header.
        (text, Ok(())) if text.is_empty() => walk(Keep::Everything),
        walked => walked,
    };
    let meta = |selector: &str| dom.select_single(selector).attr("content").map(|content| one_line(&content));
    let title = Some(one_line(&dom.select_single("title:not(svg title)").text())).filter(|title| !title.is_empty());
    let title = title.or_else(|| first_heading(&text)).unwrap_or_default();
    let description = meta("meta[name='description' i]").or_else(|| meta("meta[property='og:description']"));
    (Page { title, description: description.unwrap_or_default(), text }, outcome)
}

impl Walker {
    fn visit(&mut self, node: NodeRef<'_>, depth: usize) -> Result<(), Failure> {
        let Some(name) = node.node_name() else {
            if node.is_text() {
                self.inline.push_str(&node.text().replace('\n', " "));
            }
            return Ok(());
        };
        if self.skips(node, &name) {
            return Ok(());
        }
        if BLOCKS.contains(&&*name) {
            self.flush()?;
        }
        match &*name {
            _ if depth > MAX_DEPTH => self.inline.push_str(&self.flat_text(node)),
            "br" => self.inline.push('\n'),
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => {
                let text = self.flat_text(node);
                // Documentation sites end each heading with a link to it.
                self.markdown.heading(name[1..].parse().unwrap_or(1), text.trim_end().trim_end_matches('¶'))?;
            }
            "pre" => match self.flat_text(node).trim_matches('\n').trim_end() {
                "" => {}
                code => self.markdown.paragraph(&format!("```\n{code}\n```"))?,
            },
            "ul" | "ol" => {
                self.lists.push((&*name == "ol").then(|| number(node, "start").unwrap_or(1)));
                self.block(node, depth)?;
                self.lists.pop();
            }
            "li" => {
                self.in_item = true;
                self.block(node, depth)?;
                self.in_item = false;
            }
            "table" if holds_data(node) => self.table(node)?,
            name if BLOCKS.contains(&name) => self.block(node, depth)?,
            _ => self.children(node, depth)?,
        }
        Ok(())
    }

    fn children(&mut self, node: NodeRef<'_>, depth: usize) -> Result<(), Failure> {
        node.children().into_iter().try_for_each(|child| self.visit(child, depth + 1))
    }

    fn block(&mut self, node: NodeRef<'_>, depth: usize) -> Result<(), Failure> {
        self.children(node, depth)?;
        self.flush()
    }

    fn flush(&mut self) -> Result<(), Failure> {
        let text = std::mem::take(&mut self.inline);
        if text.trim().is_empty() {
            return Ok(());
        }
        if !std::mem::take(&mut self.in_item) {
            return self.markdown.paragraph(&text.lines().map(one_line).collect::<Vec<_>>().join("\n"));
        }
        let next = self.lists.last_mut().and_then(Option::as_mut);
        let number = next.map(|next| std::mem::replace(next, next.saturating_add(1)));
        let marker = number.map_or("-".to_owned(), |number| format!("{number}."));
        self.markdown.item(self.lists.len().saturating_sub(1), &marker, &text)
    }

    fn table(&mut self, node: NodeRef<'_>) -> Result<(), Failure> {
        let mut table = Table::new(self.limit);
        let mut row = 0;
        // The cells that reach down into later rows: by column, their last row, width and text.
        let mut tall: BTreeMap<usize, (usize, usize, String)> = BTreeMap::new();
        for part in node.element_children() {
            if part.has_name("caption") {
                self.markdown.paragraph(&one_line(&self.flat_text(part)))?;
                continue;
            }
            for line in part.element_children().into_iter().filter(|it| it.has_name("tr") && !self.skips(*it, "tr")) {
                row += 1;
                tall.retain(|_, (last, ..)| *last >= row);
                let mut cells = line.element_children().into_iter();
                let mut column = 0;
                loop {
                    if let Some((_, width, text)) = tall.get(&column) {
                        table.add(row, column, text)?;
                        column += width;
                        continue;
                    }
                    let Some(cell) = cells.next() else { break };
                    let span = |name| number(cell, name).unwrap_or(1).clamp(1, MAX_SPAN);
                    let text = one_line(&self.flat_text(cell));
                    tall.insert(column, (row + span("rowspan") - 1, span("colspan"), text));
                }
            }
        }
        self.markdown.table(&table)
    }

    /// An element's text, with a line break where each block inside it begins or ends.
    fn flat_text(&self, node: NodeRef<'_>) -> String {
        let mut text = String::new();
        let mut pending = vec![Some(node)];
        while let Some(next) = pending.pop() {
            let Some(node) = next else {
                if !text.ends_with('\n') {
                    text.push('\n');
                }
                continue;
            };
            match node.node_name() {
                Some(name) if self.skips(node, &name) => {}
                Some(name) => {
                    let edge = (BLOCKS.contains(&&*name) || &*name == "br").then_some(None);
                    pending.extend(edge.into_iter().chain(node.children_it(true).map(Some)).chain(edge));
                }
                None if node.is_text() => text.push_str(&node.text()),
                None => {}
            }
        }
        text
    }

    fn skips(&self, node: NodeRef<'_>, name: &str) -> bool {
        let in_article = || node.ancestors_it(Some(MAX_DEPTH)).any(|it| it.has_name("article") || it.has_name("main"));
        let kept_from = match (name, node.attr("role").as_deref()) {
            _ if node.has_attr("hidden") => Keep::Everything,
            ("nav", _) | (_, Some("navigation" | "search")) => Keep::Everything,
            // An article's own header holds its heading.
            ("header", _) if in_article() => Keep::MainText,
            ("header" | "footer", _) | (_, Some("banner" | "contentinfo")) => Keep::HeadersAndFooters,
            ("aside", _) | (_, Some("complementary")) => Keep::Asides,
            _ => Keep::MainText,
        };
        UNSEEN.contains(&name) || self.keep < kept_from
    }
}

/// Marks what would change its meaning as plain text: `10^3` is not `103`, and a price that is struck out is no price.
fn mark_meaning(dom: &dom_query::Document) {
    let own_text = |node: Option<NodeRef<'_>>| node.filter(NodeRef::is_text).map(|it| it.text()).unwrap_or_default();
    for node in dom.select("sup").nodes() {
        let follows_digit = own_text(node.prev_sibling()).ends_with(char::is_numeric);
        if follows_digit && own_text(node.first_child()).trim_start_matches(['-', '−']).starts_with(char::is_numeric)
        {
            node.prepend_child(&dom.tree.new_text("^"));
        }
    }
    for node in dom.select("input[type=checkbox], input[type=radio]").nodes() {
        node.insert_after(&dom.tree.new_text(if node.has_attr("checked") { "[x] " } else { "[ ] " }));
    }
    for node in dom.select("del, s, strike").nodes() {
        if [node.first_child(), node.last_child()].into_iter().all(|edge| !own_text(edge).trim().is_empty()) {
            node.prepend_child(&dom.tree.new_text("~~"));
            node.append_child(&dom.tree.new_text("~~"));
        }
    }
}

/// Old pages and mails use tables for layout.
fn holds_data(table: NodeRef<'_>) -> bool {
    let count = |names: &[&str]| table.descendants_it().filter(|it| names.iter().any(|name| it.has_name(name))).count();
    table.attr("role").as_deref() != Some("presentation")
        && count(&["table", "h1", "h2"]) == 0
        && count(&["td", "th"]) > 1
}

fn number(node: NodeRef<'_>, attribute: &str) -> Option<usize> {
    node.attr(attribute)?.trim().parse().ok()
}
