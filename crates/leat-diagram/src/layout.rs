//! Positions the shapes. A container's contents are laid out first, and it is then placed as one large shape.

use dagre::graph::{Graph, GraphOptions};
use dagre::layout::types::LabelPos;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::{Diagram, Shape};

/// No font is at hand, so text is measured in columns, of which a Chinese character takes two.
const TITLE_COLUMN: f64 = 7.3;
const NOTE_COLUMN: f64 = 6.2;
pub const LINE: f64 = 17.0;
pub const PADDING: f64 = 14.0;

#[derive(Default)]
pub struct Layout {
    pub width: f64,
    pub height: f64,
    pub boxes: Vec<Placed>,
    pub routes: Vec<Route>,
}

#[derive(Default)]
pub struct Placed {
    /// Of its top left corner.
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub title: Vec<String>,
    pub note: Option<String>,
    /// With the height of the text above it.
    pub inside: Option<(Layout, f64)>,
}

pub struct Route {
    pub points: Vec<(f64, f64)>,
    pub label: Option<Label>,
}

pub struct Label {
    pub text: String,
    /// Of its centre.
    pub x: f64,
    pub y: f64,
    pub width: f64,
}

/// At most so many lines of so many columns, broken at a space where there is one.
fn wrapped(text: &str, columns: usize, most: usize) -> Vec<String> {
    let plain = text.split_whitespace().collect::<Vec<_>>().join(" ").replace(char::is_control, "");
    let mut lines = Vec::new();
    let mut rest = &*plain;
    while !rest.is_empty() {
        let mut width = 0;
        let mut too_wide = |(_, c): &(usize, char)| {
            width += c.width().unwrap_or(0);
            width > columns
        };
        let Some((end, _)) = rest.char_indices().find(&mut too_wide) else {
            return [lines, vec![rest.into()]].concat();
        };
        if lines.len() + 1 == most {
            return [lines, vec![format!("{}…", rest[..end].trim_end())]].concat();
        }
        let end = rest[..end].rfind(' ').filter(|space| *space > end / 2).unwrap_or(end);
        lines.push(rest[..end].into());
        rest = rest[end..].trim_start();
    }
    lines
}

/// Capitals are wider than the rest.
fn columns(text: &str) -> f64 {
    let extra = |c: char| if matches!(c, 'M' | 'W' | 'm' | 'w') { 0.8 } else { 0.3 * f64::from(c.is_uppercase()) };
    text.width() as f64 + text.chars().map(extra).sum::<f64>()
}

fn sized(shape: &Shape) -> Placed {
    let title = wrapped(&shape.title, 26, 2);
    let note = wrapped(&shape.note, 34, 1).pop();
    let widths = title
        .iter()
        .map(|line| columns(line) * TITLE_COLUMN)
        .chain(note.iter().map(|note| columns(note) * NOTE_COLUMN));
    let width = widths.fold(80.0, f64::max) + 2.0 * PADDING + 16.0;
    let height = (title.len() + note.iter().len()).max(1) as f64 * LINE + PADDING + 2.0;
    let inside = shape.inside.as_ref().map(lay_out);
    let (inner_width, inner_height) = inside.as_ref().map_or((0.0, 0.0), |it| (it.width, it.height));
    Placed {
        width: width.max(inner_width),
        height: height + inner_height,
        title,
        note,
        inside: inside.map(|it| (it, height)),
        ..Placed::default()
    }
}

pub fn lay_out(diagram: &Diagram) -> Layout {
    let mut boxes: Vec<_> = diagram.shapes.iter().map(sized).collect();
    let mut graph = Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    for (index, placed) in boxes.iter().enumerate() {
        graph.set_node(
            index.to_string(),
            Some(NodeLabel { width: placed.width, height: placed.height, ..NodeLabel::default() }),
        );
    }
    let labels: Vec<_> =
        diagram.links.iter().map(|link| wrapped(link.label.as_deref().unwrap_or_default(), 28, 1).pop()).collect();
    let label_width = |text: &String| columns(text) * NOTE_COLUMN + 14.0;
    // dagre puts the last edge of a fork on the left.
    for (index, (link, label)) in diagram.links.iter().zip(&labels).enumerate().rev() {
        let (width, height) = label.as_ref().map_or((0.0, 0.0), |text| (label_width(text), 18.0));
        let label = EdgeLabel { width, height, labelpos: LabelPos::Center, ..EdgeLabel::default() };
        graph.set_edge(link.from.to_string(), link.to.to_string(), Some(label), Some(&index.to_string()));
    }
    if !boxes.is_empty() {
        dagre::layout(
            &mut graph,
            Some(LayoutOptions {
                nodesep: 22.0,
                ranksep: 34.0,
                edgesep: 14.0,
                marginx: PADDING,
                marginy: PADDING,
                ..LayoutOptions::default()
            }),
        );
    }
    for (index, placed) in boxes.iter_mut().enumerate() {
        let (x, y) = graph.node(&index.to_string()).and_then(|node| node.x.zip(node.y)).unwrap_or_default();
        placed.x = x - placed.width / 2.0;
        placed.y = y - placed.height / 2.0;
    }
    let route = |(index, (link, label)): (usize, (&crate::Link, Option<String>))| {
        let edge = graph
            .edge(&link.from.to_string(), &link.to.to_string(), Some(&index.to_string()))
            .cloned()
            .unwrap_or_default();
        let from = &boxes[link.from];
        let to = &boxes[link.to];
        let between = edge
            .points
            .iter()
            .map(|point| (point.x, point.y))
            .filter(|(_, y)| *y > from.y + from.height + 1.0 && *y < to.y - 1.0);
        let points = [(from.x + from.width / 2.0, from.y + from.height)]
            .into_iter()
            .chain(between)
            .chain([(to.x + to.width / 2.0, to.y)])
            .collect();
        let (x, y) = edge.x.zip(edge.y).unwrap_or_default();
        Route { points, label: label.map(|text| Label { width: label_width(&text), text, x, y }) }
    };
    let routes: Vec<_> = diagram.links.iter().zip(labels).enumerate().map(route).collect();
    let label_ends = routes.iter().filter_map(|route| route.label.as_ref()).map(|label| label.x + label.width / 2.0);
    let ends = boxes
        .iter()
        .map(|it| it.x + it.width)
        .chain(label_ends)
        .chain(routes.iter().flat_map(|route| route.points.iter().map(|(x, _)| *x)));
    Layout {
        width: ends.fold(0.0, f64::max) + PADDING,
        height: boxes.iter().map(|it| it.y + it.height).fold(0.0, f64::max) + PADDING,
        boxes,
        routes,
    }
}
