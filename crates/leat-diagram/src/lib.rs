//! Draws a flow, an agent or a plan, as SVG or as Mermaid.

mod layout;
mod mermaid;
mod of_graph;
mod svg;

use leat_core::Name;

/// The styles of a drawing. A page links to them, and a file of its own holds them.
pub const STYLES: &str = include_str!("diagram.css");

/// More shapes than this are too many to lay out, and to read.
pub const MOST_SHAPES: usize = 1000;

#[derive(Default)]
pub struct Diagram {
    pub shapes: Vec<Shape>,
    pub links: Vec<Link>,
}

#[derive(Default)]
pub struct Shape {
    pub id: Name,
    pub title: String,
    /// Its type, and perhaps a little about it.
    pub note: String,
    pub family: Family,
    /// A CSS class for its status, such as `failed`.
    pub state: Option<&'static str>,
    /// Where a click on it leads.
    pub href: Option<String>,
    pub inside: Option<Diagram>,
}

/// Decides a shape's colour.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Family {
    #[default]
    Data,
    /// Where a flow starts or ends.
    Terminal,
    Model,
    Outside,
    Choice,
    Person,
}

/// Between the shapes at two positions.
#[derive(Default)]
pub struct Link {
    pub from: usize,
    pub to: usize,
    pub label: Option<String>,
    pub dashed: bool,
}

impl Diagram {
    /// Inner ones too.
    pub fn each_shape(&mut self, visit: &mut impl FnMut(&mut Shape)) {
        for shape in &mut self.shapes {
            visit(shape);
            shape.inside.iter_mut().for_each(|inner| inner.each_shape(visit));
        }
    }

    pub fn count(&self) -> usize {
        self.shapes.iter().map(|shape| 1 + shape.inside.as_ref().map_or(0, Diagram::count)).sum()
    }
}
