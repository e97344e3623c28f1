//! A batch in JSON Lines.

use std::io::{BufRead, BufReader, Read};
use std::sync::Arc;

use leat_core::{Map, Value, limits};
use leat_project::Problem;

use crate::rows::{Row, Sink};

const SHAPE: &str = "write one JSON object of inputs on each line, in UTF-8; a table needs the name .csv or .xlsx";

pub fn read(text: impl Read, max_bytes: usize, sink: Sink<'_>) -> Result<(), Problem> {
    let mut reader = BufReader::new(text);
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        let (inputs, goes_on) =
            match reader.by_ref().take((max_bytes as u64).saturating_add(1)).read_until(b'\n', &mut line) {
                Ok(0) => break,
                Ok(_) if number == 1 && line.trim_ascii() == b"[" => {
                    return Err(Problem::invalid("is one JSON list").hint(SHAPE));
                }
                Ok(_) if line.trim_ascii().is_empty() => continue,
                Ok(length) if length <= max_bytes || line.ends_with(b"\n") => (row(&line, number), true),
                Ok(_) => {
                    let too_long = Problem::invalid(format!("line {number} is longer than {max_bytes} bytes"))
                        .hint(limits::raise("file_bytes"));
                    (Err(too_long), true)
                }
                Err(error) => (Err(Problem::invalid(format!("line {number} cannot be read: {error}"))), false),
            };
        // The rest of a long line may never end, so it is reported before it is passed over.
        let is_cut = line.len() > max_bytes && !line.ends_with(b"\n");
        if !sink(Row { number, inputs }) || !goes_on || (is_cut && reader.skip_until(b'\n').is_err()) {
            break;
        }
    }
    Ok(())
}

fn row(line: &[u8], number: usize) -> Result<Map, Problem> {
    let fault = match leat_core::json::read(line) {
        Ok(Value::Object(inputs)) => return Ok(Arc::unwrap_or_clone(inputs)),
        Ok(other) => format!("is {}, not an object", other.kind()),
        Err(_) if str::from_utf8(line).is_err() => "is not UTF-8 text".to_owned(),
        Err(error) => format!("is not JSON: {}", error.to_string().replace(" line 1 column", " column")),
    };
    Err(Problem::invalid(format!("line {number} {fault}")).hint(SHAPE))
}
