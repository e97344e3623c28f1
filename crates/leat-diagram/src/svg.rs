//! SVG. It has no inline styles, so a page with a strict policy can hold it.

use crate::layout::{LINE, Label, Layout, PADDING, Placed, Route, lay_out};
use crate::{Diagram, Family, STYLES, Shape};

fn escaped(text: &str) -> String {
    let allowed = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    allowed.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

impl Diagram {
    /// With its styles, if it has to stand `alone`.
    pub fn svg(&self, name: &str, alone: bool) -> String {
        let layout = lay_out(self);
        let name = escaped(name);
        let width = layout.width.ceil();
        let height = layout.height.ceil();
        // A page may shrink a narrow one to fit. A wider one would become unreadable, so it scrolls.
        let class = if width <= 1000.0 { "diagram narrow" } else { "diagram" };
        let mut svg = format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" class="{class}" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="group" aria-label="{name}">"#
        );
        if alone {
            svg +=
                &format!("\n<style>\n{STYLES}</style>\n<rect class=\"ground\" width=\"{width}\" height=\"{height}\"/>");
        }
        self.draw(&layout, &mut svg);
        svg + "\n</svg>\n"
    }

    fn draw(&self, layout: &Layout, svg: &mut String) {
        for (link, route) in self.links.iter().zip(&layout.routes) {
            let states = [link.from, link.to].map(|end| self.shapes[end].state);
            let class = if states.contains(&Some("skipped")) { " skipped" } else { "" };
            *svg +=
                &format!("\n<g class=\"link{}{class}\">{}</g>", if link.dashed { " dashed" } else { "" }, line(route));
        }
        for Label { text, x, y, width } in layout.routes.iter().filter_map(|route| route.label.as_ref()) {
            let plate = format!(
                r#"<rect x="{:.1}" y="{:.1}" width="{width:.1}" height="18" rx="9"/>"#,
                x - width / 2.0,
                y - 9.0
            );
            *svg += &format!(
                "\n<g class=\"label\">{plate}<text x=\"{x:.1}\" y=\"{:.1}\">{}</text></g>",
                y + 4.0,
                escaped(text)
            );
        }
        self.shapes.iter().zip(&layout.boxes).for_each(|(shape, placed)| shape.draw(placed, svg));
    }
}

/// Curves that leave and arrive upright, and an arrowhead.
fn line(Route { points, .. }: &Route) -> String {
    let (x, y) = points[0];
    let (last_x, last_y) = points[points.len() - 1];
    let curve = |pair: &[(f64, f64)]| {
        let (x1, y1) = pair[0];
        let (x2, y2) = pair[1];
        let y2 = y2.min(last_y - 5.0);
        format!("C{x1:.1} {0:.1} {x2:.1} {0:.1} {x2:.1} {y2:.1}", (y1 + y2) / 2.0)
    };
    let curves: String = points.windows(2).map(curve).collect();
    format!(r#"<path d="M{x:.1} {y:.1}{curves}"/><path class="head" d="M{last_x:.1} {last_y:.1}l-4 -7h8z"/>"#)
}

impl Shape {
    fn draw(&self, Placed { x, y, width, height, title, note, inside }: &Placed, svg: &mut String) {
        let family = match self.family {
            Family::Data => "data",
            Family::Terminal => "edge",
            Family::Model => "model",
            Family::Outside => "outside",
            Family::Choice => "choice",
            Family::Person => "person",
        };
        let state = self.state.unwrap_or_default();
        let container = if inside.is_some() { " container" } else { "" };
        let about = escaped(
            &[&*self.title, &self.note, state].into_iter().filter(|it| !it.is_empty()).collect::<Vec<_>>().join(" · "),
        );
        let text = |class, row: usize, text: &String| {
            format!(
                r#"<text class="{class}" x="{}" y="{}">{}</text>"#,
                PADDING + 14.0,
                row as f64 * LINE + 21.0,
                escaped(text)
            )
        };
        let lines = title
            .iter()
            .enumerate()
            .map(|(row, line)| text("title", row, line))
            .chain(note.iter().map(|note| text("note", title.len(), note)));
        let face = format!(
            r#"<title>{about}</title><rect width="{width:.1}" height="{height:.1}" rx="9"/><circle cx="{}" cy="16.5" r="4"/>{}"#,
            PADDING + 2.0,
            lines.collect::<String>()
        );
        let face = self.href.as_ref().map_or(face.clone(), |href| format!(r#"<a href="{}">{face}</a>"#, escaped(href)));
        *svg += &format!(
            "\n<g transform=\"translate({x:.1} {y:.1})\"><g class=\"shape {family}{container} {state}\" data-id=\"{}\">{face}</g>",
            escaped(&self.id)
        );
        if let Some((inner, (layout, top))) = self.inside.as_ref().zip(inside.as_ref()) {
            *svg += &format!("<g transform=\"translate({:.1} {:.1})\">", (width - layout.width) / 2.0, top - 4.0);
            inner.draw(layout, svg);
            *svg += "</g>";
        }
        *svg += "</g>";
    }
}
