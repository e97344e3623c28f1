//! What a workbook's styles make of a cell's value.

use std::collections::HashMap;

use calamine::DataRef;
use leat_core::effect::Failure;
use ssfmt::{FormatOptions, NumberFormat};

use super::cell_text;
use crate::office::{Package, Xml, attribute, is_on, number};

pub struct Styles {
    styles: Vec<Style>,
    options: FormatOptions,
}

struct Style {
    /// `None` shows the number as it is.
    format: Option<NumberFormat>,
    struck: bool,
}

impl Styles {
    pub fn read(package: &mut Package<'_>) -> Result<Styles, Failure> {
        let mut codes = HashMap::new();
        let mut struck_fonts = Vec::new();
        let mut styles = Vec::new();
        package.walk("xl/styles.xml", &["cellStyleXfs", "dxfs"], |xml| {
            match xml {
                Xml::Open("numFmt", tag) => codes.extend(number(tag, "numFmtId").zip(attribute(tag, "formatCode"))),
                Xml::Open("font", _) => struck_fonts.push(false),
                Xml::Open("strike", tag) if let Some(struck) = struck_fonts.last_mut() => *struck = is_on(tag),
                Xml::Open("xf", tag) => {
                    let id = number(tag, "numFmtId").unwrap_or(0);
                    let code = codes.get(&id).map(String::as_str).or(ssfmt::format_code_from_id(id as u32));
                    let code = code.filter(|code| !code.eq_ignore_ascii_case("general") && *code != "@");
                    let struck = number(tag, "fontId").and_then(|font| struck_fonts.get(font)) == Some(&true);
                    styles.push(Style { format: code.and_then(|code| NumberFormat::parse(code).ok()), struck });
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(Styles { styles, options: FormatOptions::default() })
    }

    /// Whether a cell in this style reads differently from its value.
    pub fn changes_text(&self, index: usize) -> bool {
        self.styles.get(index).is_some_and(|style| style.struck || style.format.is_some())
    }

    /// Dates stay in ISO order whatever their format, since `3/4/25` means two different days.
    pub fn show(&self, index: Option<usize>, value: &DataRef<'_>) -> String {
        let Some(style) = index.and_then(|index| self.styles.get(index)) else { return cell_text(value) };
        let number = match value {
            DataRef::Int(number) => Some(*number as f64),
            DataRef::Float(number) => Some(*number),
            DataRef::DateTime(time) if time.is_duration() => Some(time.as_f64()),
            _ => None,
        };
        let formatted = style.format.as_ref().zip(number).map(|(format, number)| format.format(number, &self.options));
        match formatted.unwrap_or_else(|| cell_text(value)) {
            text if style.struck && !text.trim().is_empty() => format!("~~{}~~", text.trim()),
            text => text,
        }
    }
}
