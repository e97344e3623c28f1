//! JSON Lines: a document on each line.

use std::io::{self, BufRead, Read};

use leat_core::effect::Failure;
use leat_core::{Value, charset, limits, print};

use crate::{Document, Metadata};

/// How many bad records are named.
const MOST_NAMED: usize = 10;

/// The good records of a file. The first one warns of the bad ones.
pub fn read(text: &str, limit: usize) -> Result<Vec<Document>, Failure> {
    let mut documents = Vec::new();
    let mut faults = Vec::new();
    for record in records(text.as_bytes(), limit) {
        match record {
            Ok(document) => documents.push(document),
            Err(fault) => faults.push(fault),
        }
    }
    let Some(first) = documents.first_mut() else { return faults.into_iter().next().map_or(Ok(documents), Err) };
    first.warnings.extend(faults.iter().take(MOST_NAMED).map(|fault| format!("{}, so it is left out", fault.message)));
    if faults.len() > MOST_NAMED {
        first.warnings.push(format!("{} more records are left out", faults.len() - MOST_NAMED));
    }
    Ok(documents)
}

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
    let record = Value::from_json(&charset::decode(line, None))
        .map_err(|error| invalid(&format!("the JSON is not valid at column {}", error.column())))?;
    let text = record.get("text").and_then(Value::as_str);
    let text = text.ok_or_else(|| invalid("the record has no `text` that is a string"))?;
    let field = |name: &str| match record.get(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::Bool(_) | Value::Array(_) | Value::Object(_)) => {
            Err(invalid(&format!("`{name}` is neither a string nor a number")))
        }
        Some(value) => Ok(Some(print::text(value).to_string()).filter(|text| !text.is_empty())),
    };
    let id = match field("_id")? {
        Some(id) => id,
        None => field("id")?.unwrap_or_else(|| number.to_string()),
    };
    let document = Document::new(field("title")?, text.replace("\r\n", "\n"));
    Ok(Document { id: Some(id), metadata: metadata(&record), ..document })
}

/// The record's other fields, and those under its `metadata`.
fn metadata(record: &Value) -> Metadata {
    let own = record.as_object().into_iter().flatten();
    let own = own.filter(|(name, _)| !["_id", "id", "title", "text"].contains(&&***name));
    let nested = record.get("metadata").and_then(Value::as_object).into_iter().flatten();
    let values = |value: &Value| -> Vec<String> {
        let items = value.as_array().unwrap_or(std::slice::from_ref(value)).iter();
        let plain = items.filter(|it| !matches!(it, Value::Null | Value::Array(_) | Value::Object(_)));
        plain.map(|it| print::text(it).to_string()).collect()
    };
    let entries = own.chain(nested).map(|(name, value)| (name.to_string(), values(value)));
    entries.filter(|(_, values)| !values.is_empty()).collect()
}
