//! The rows of a batch file, read a little ahead of their runs.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use leat_core::{Map, Value, limits};
use leat_runtime::Problem;
use tokio::sync::mpsc;

const ROWS_AHEAD: usize = 64;

pub struct Row {
    pub number: usize,
    pub inputs: Result<Map, Problem>,
}

/// Reading has a thread of its own, since a pipe may keep it waiting while runs are under way.
pub fn read(path: &Path, max_bytes: usize) -> Result<mpsc::Receiver<Row>, Problem> {
    let unreadable =
        |error| Problem::invalid(format!("cannot read {}: {error}", path.display())).hint("check the path");
    let file: Box<dyn Read + Send> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(unreadable)?) };
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
    let (sender, receiver) = mpsc::channel(ROWS_AHEAD);
    std::thread::spawn(move || {
        json_lines(BufReader::new(text), max_bytes).try_for_each(|row| sender.blocking_send(row).ok())
    });
    Ok(receiver)
}

fn json_lines(mut reader: impl BufRead, max_bytes: usize) -> impl Iterator<Item = Row> {
    let (mut number, mut broken) = (0, false);
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        while line.trim_ascii().is_empty() && !broken {
            line.clear();
            number += 1;
            let fault = match reader.by_ref().take((max_bytes as u64).saturating_add(1)).read_until(b'\n', &mut line) {
                Ok(0) => return None,
                Ok(length) if length <= max_bytes => continue,
                Ok(_) => {
                    broken = !line.ends_with(b"\n") && reader.skip_until(b'\n').is_err();
                    Problem::invalid(format!("line {number} is longer than {max_bytes} bytes"))
                        .hint(limits::raise("file_bytes"))
                }
                Err(error) => {
                    broken = true;
                    Problem::invalid(format!("line {number} cannot be read: {error}"))
                }
            };
            return Some(Row { number, inputs: Err(fault) });
        }
        (!broken).then(|| Row { number, inputs: json_row(&line, number) })
    })
}

fn json_row(line: &[u8], number: usize) -> Result<Map, Problem> {
    let fault = match serde_json::from_slice(line) {
        Ok(Value::Object(inputs)) => return Ok(Arc::unwrap_or_clone(inputs)),
        Ok(other) => format!("is {}, not an object", other.kind()),
        Err(_) if str::from_utf8(line).is_err() => "is not UTF-8 text".to_owned(),
        Err(error) => format!("is not JSON: {}", error.to_string().replace(" line 1 column", " column")),
    };
    Err(Problem::invalid(format!("line {number} {fault}"))
        .hint("write one JSON object of inputs on each line, in UTF-8"))
}
