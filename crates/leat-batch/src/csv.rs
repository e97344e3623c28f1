//! A batch in CSV. The separator is the one with which a row names the flow's inputs.

use std::io::{self, Read};

use csv::{ByteRecord, Reader, ReaderBuilder};
use leat_core::{limits, print};
use leat_project::Problem;

use crate::rows::{Columns, Row, Sink};
use crate::table::HEADER_WITHIN;

const SEPARATORS: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLE_BYTES: u64 = 256 * 1024;

fn reader<R: Read>(text: R, separator: u8) -> Reader<R> {
    ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(text)
}

fn cells(record: &ByteRecord) -> Vec<String> {
    record.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect()
}

pub fn read(mut text: impl Read, columns: &Columns, sink: Sink<'_>) -> Result<(), Problem> {
    let mut sample = Vec::new();
    text.by_ref()
        .take(SAMPLE_BYTES)
        .read_to_end(&mut sample)
        .map_err(|error| Problem::invalid(format!("cannot be read: {error}")))?;
    if str::from_utf8(&sample).is_err_and(|error| error.error_len().is_some()) {
        return Err(not_utf8("is not UTF-8 text"));
    }
    let candidates = SEPARATORS.into_iter().rev().filter_map(|separator| {
        let rows: Vec<_> =
            reader(&sample[..], separator).byte_records().take(HEADER_WITHIN).flatten().map(|it| cells(&it)).collect();
        columns.find_header(&rows).map(|at| (separator, at, rows[at].clone()))
    });
    let Some((separator, above, names)) =
        candidates.max_by_key(|(_, _, names)| (columns.matching_names(names), names.len()))
    else {
        return Ok(());
    };
    let mut header = columns.header(&names)?;
    header.separator = Some(separator);

    let bounded = Bounded {
        inner: sample.chain(text).chain(&b"\n"[..]),
        unparsed: Vec::new(),
        most: columns.max_row_bytes,
        after_return: false,
    };
    // A one-column file needs no separator, so a comma in it is text.
    let separator = if names.len() == 1 { 0x1f } else { separator };
    let mut reader = reader(bounded, separator);
    let mut record = ByteRecord::new();
    for index in 0.. {
        let began = reader.position().byte();
        let read = reader.read_byte_record(&mut record);
        let number = line_of(&reader, &record);
        let length = (reader.position().byte() - began) as usize;
        let raw: Vec<u8> = reader.get_mut().unparsed.drain(..length).collect();
        let strays = leat_documents::stray_quotes(&raw, separator);
        let swallows = strays.iter().any(|column| record.get(*column).is_some_and(|cell| cell.contains(&b'\n')));
        let inputs = match read {
            Ok(false) => break,
            Ok(true) if index == above && swallows => return Err(stray_quote(number, &raw)),
            Ok(true) if index <= above => continue,
            Ok(true) if swallows || strays.iter().any(|column| header.has_input_at(*column)) => {
                Some(Err(stray_quote(number, &raw)))
            }
            Ok(true) if str::from_utf8(record.as_slice()).is_err() => {
                Some(Err(not_utf8(&format!("row {number} is not UTF-8 text"))))
            }
            Ok(true) => header.row(&cells(&record), number),
            Err(error) => {
                let message = format!("row {number} cannot be read, nor any after it: {error}");
                sink(Row { number, inputs: Err(Problem::invalid(message)) });
                break;
            }
        };
        if inputs.is_some_and(|inputs| !sink(Row { number, inputs })) {
            break;
        }
    }
    Ok(())
}

fn stray_quote(number: usize, raw: &[u8]) -> Problem {
    let swallowed = match raw.trim_ascii().iter().filter(|byte| **byte == b'\n').count() {
        0 => String::new(),
        lines => format!(", and takes in the next {}", print::count(lines, "line")),
    };
    Problem::invalid(format!("row {number} opens a quote that is never closed at the cell's end{swallowed}"))
        .hint("put the whole cell in quotes, and write a quote inside it as two")
}

/// The line on which the record that was just read began. Its own position would count the empty lines before it.
fn line_of<R: Read>(reader: &Reader<R>, record: &ByteRecord) -> usize {
    let inside = record.as_slice().iter().filter(|byte| **byte == b'\n').count();
    let began = record.position().map_or(1, |position| position.line()) as usize;
    (reader.position().line() as usize).saturating_sub(inside + 1).max(began)
}

fn not_utf8(message: &str) -> Problem {
    Problem::invalid(message).hint("save it as \"CSV UTF-8\", or as .xlsx")
}

/// Stops one unclosed quote from drawing a whole large file into memory. It also makes every line end in `\n`, which is
/// the only ending that the reader counts.
struct Bounded<R> {
    inner: R,
    /// What has been passed on since the last row ended.
    unparsed: Vec<u8>,
    most: usize,
    after_return: bool,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unparsed.len() > self.most {
            return Err(io::Error::other(format!(
                "it is longer than {} bytes; {}",
                self.most,
                limits::raise("file_bytes")
            )));
        }
        let read = self.inner.read(buffer)?;
        let mut kept = 0;
        for index in 0..read {
            let byte = buffer[index];
            buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
            if !(self.after_return && byte == b'\n') {
                kept += 1;
            }
            self.after_return = byte == b'\r';
        }
        self.unparsed.extend(&buffer[..kept]);
        if kept == 0 && read > 0 { self.read(buffer) } else { Ok(kept) }
    }
}
