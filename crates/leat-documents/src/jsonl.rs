//! JSON Lines: a document on each line.

use std::io::{self, BufRead, Read};

use leat_core::effect::Failure;
use leat_core::limits;
use serde_json::Value;

use crate::{Document, plain};

/// Passes over blank lines, goes on after a bad line, and ends after an error of the reader.
pub fn records(mut reader: impl BufRead, max_line_bytes: usize) -> impl Iterator<Item = Result<Document, Failure>> {
    let mut number = 0;
    let mut line = Vec::new();
    let mut broken = false;
    std::iter::from_fn(move || {
        while !broken {
            number += 1;
            let record = match read_line(&mut reader, &mut line, max_line_bytes) {
                Ok(0) => return None,
                Ok(_) if line.len() > max_line_bytes => {
                    Err(Failure::fatal(format!("the record is larger than {max_line_bytes} bytes"))
                        .hint(limits::raise("text_bytes")))
                }
                Ok(_) if line.trim_ascii().is_empty() => continue,
                Ok(_) => parse(&line, number),
                Err(error) => {
                    broken = true;
                    Err(Failure::fatal(format!("reading failed: {error}")).hint("check that the file can be read"))
                }
            };
            return Some(record.map_err(|it| Failure { message: format!("line {number}: {}", it.message), ..it }));
        }
        None
    })
}

/// Consumes a whole line, but keeps at most one byte more than the limit.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>, limit: usize) -> io::Result<usize> {
    line.clear();
    let count = reader.by_ref().take((limit as u64).saturating_add(1)).read_until(b'\n', line)?;
    if line.pop_if(|last| *last == b'\n').is_none() && count > limit {
        reader.skip_until(b'\n')?;
    }
    Ok(count)
}

fn parse(line: &[u8], number: usize) -> Result<Document, Failure> {
    let invalid = |message: &str| {
        Failure::fatal(message).hint(r#"write each line like {"id": "a1", "title": "Refunds", "text": "…"}"#)
    };
    let record: Value = serde_json::from_str(&plain::decode(line, usize::MAX)?)
        .map_err(|error| invalid(&format!("the JSON is not valid at column {}", error.column())))?;
    let text = record["text"].as_str().ok_or_else(|| invalid("the record has no `text` that is a string"))?;
    let field = |name: &str| match &record[name] {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text.clone()).filter(|text| !text.is_empty())),
        Value::Number(number) => Ok(Some(number.to_string())),
        _ => Err(invalid(&format!("`{name}` is neither a string nor a number"))),
    };
    let id = match field("_id")? {
        Some(id) => id,
        None => field("id")?.unwrap_or_else(|| number.to_string()),
    };
    Ok(Document { id: Some(id), ..Document::new(field("title")?, text.replace("\r\n", "\n")) })
}
