//! The rows of a batch file, read a little ahead of their runs.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use futures_util::{Stream, StreamExt, stream};
use leat_core::charset;
use leat_core::input::Input;
use leat_core::{Map, Type};
use leat_project::{Flow, Problem};
use leat_runtime::RunRequest;
use tokio::sync::{mpsc, oneshot};

use crate::{csv, json_lines, xlsx};

const ROWS_AHEAD: usize = 32;

pub struct Row {
    pub number: usize,
    pub inputs: Result<Map, Problem>,
}

impl Row {
    /// Of a folder's row, its file.
    pub fn first_path(&self) -> &str {
        let first = self.inputs.as_ref().ok().and_then(|inputs| inputs.values().next()?.as_str());
        first.and_then(|path| path.strip_prefix('@')).unwrap_or_default()
    }
}

/// Takes each row, and says whether it wants more.
pub type Sink<'a> = &'a mut dyn FnMut(Row) -> bool;

/// What a table's columns may be. One is `required` only if nothing else gives it.
#[derive(Clone)]
pub struct Columns {
    pub inputs: Vec<Input>,
    pub max_row_bytes: usize,
    /// Not where the rows are only counted.
    pub warn: fn(&str),
}

impl Columns {
    pub fn new(flow: &Flow, request: &RunRequest, max_row_bytes: usize, warn: fn(&str)) -> Columns {
        let mut inputs = flow.graph.inputs.clone();
        for input in &mut inputs {
            input.required &= input.default.is_null() && !request.inputs.contains_key(&input.name) && !request.dry;
        }
        if flow.needs.query && !inputs.iter().any(|input| &*input.name == "query") {
            let required = request.query.is_none() && !request.dry;
            inputs.push(Input { name: "query".into(), ty: Type::String, required, ..Input::default() });
        }
        Columns { inputs, max_row_bytes, warn }
    }
}

/// Reading has a thread of its own, since a pipe may keep it waiting while runs are under way. A fault of the whole
/// file is found before the first row. `on_count` is told how many rows there are.
pub async fn read(
    path: &Path,
    columns: Columns,
    on_count: Option<crate::OnCount>,
) -> Result<impl Stream<Item = Row> + use<>, Problem> {
    let (sender, mut receiver) = mpsc::channel(ROWS_AHEAD);
    let (verdict, judged) = oneshot::channel();
    if let Some(on_count) = on_count.filter(|_| path.is_file() || path.is_dir()) {
        let path = path.to_owned();
        let columns = Columns { warn: |_| {}, ..columns.clone() };
        let mut count = 0;
        std::thread::spawn(move || {
            let counted = each_row(&path, &columns, &mut |_| {
                count += 1;
                true
            });
            counted.map(|()| on_count(count))
        });
    }
    let from_pipe = path == Path::new("-") || (path.exists() && !path.is_file() && !path.is_dir());
    let path = path.to_owned();
    std::thread::spawn(move || {
        let mut verdict = Some(verdict);
        let read = each_row(&path, &columns, &mut |row| {
            if let Some(verdict) = verdict.take() {
                let _ = verdict.send(Ok(()));
            }
            sender.blocking_send(row).is_ok()
        });
        // Nobody waits for the verdict on a pipe, so its fault goes out as a row.
        if let Some(verdict) = verdict
            && let Err(Err(unheard)) = verdict.send(read)
        {
            let _ = sender.blocking_send(Row { number: 1, inputs: Err(unheard) });
        }
    });
    // Waiting for a pipe's first row would keep Ctrl-C from being heard.
    if !from_pipe {
        judged.await.unwrap_or(Ok(()))?;
    }
    // Taken one at a time, each row would wake the thread.
    Ok(stream::poll_fn(move |context| receiver.poll_recv(context)).ready_chunks(ROWS_AHEAD).flat_map(stream::iter))
}

fn decoder() -> DecodeReaderBytesBuilder {
    let mut decoder = DecodeReaderBytesBuilder::new();
    decoder.utf8_passthru(true).strip_bom(true).bom_override(true);
    decoder
}

fn each_row(path: &Path, columns: &Columns, sink: Sink<'_>) -> Result<(), Problem> {
    let unreadable =
        |error| Problem::invalid(format!("cannot read {}: {error}", path.display())).hint("check the path");
    let open = || File::open(path).map_err(unreadable);
    let text = |file: Box<dyn Read>| decoder().build(file);
    let in_file = |mut problem: Problem| {
        problem.error.message = format!("{} {}", path.display(), problem.error.message);
        problem
    };
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        _ if path == Path::new("-") => json_lines::read(text(Box::new(io::stdin())), columns.max_row_bytes, sink),
        _ if path.is_dir() => crate::folder::read(path, columns, sink).map_err(in_file),
        "csv" | "tsv" | "txt" => {
            // A pipe cannot be read twice, and is taken to be UTF-8.
            let detected = path.is_file().then(|| charset::detect(io::BufReader::new(File::open(path)?)));
            let encoding = detected.transpose().map_err(unreadable)?.filter(|it| it.name() != "UTF-8");
            csv::read(decoder().encoding(encoding).build(open()?), columns, sink).map_err(in_file)
        }
        "xlsx" | "xlsm" => xlsx::read(open()?, columns, sink).map_err(in_file),
        "xls" | "ods" | "numbers" => {
            Err(in_file(Problem::invalid("is in a format that leat does not read").hint("save it as .xlsx or CSV")))
        }
        _ => json_lines::read(text(Box::new(open()?)), columns.max_row_bytes, sink).map_err(in_file),
    }
}
