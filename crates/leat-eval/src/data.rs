//! An eval's rows, and the runs that each one asks for.

use std::collections::HashMap;
use std::path::PathBuf;

use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use leat_batch::rows::{self, Columns};
use leat_core::effect::Turn;
use leat_core::input::Input;
use leat_core::{Map, Name, Type, Value, print};
use leat_lang::eval_file::Dataset;
use leat_project::{EvalFile, Flow, Problem};
use leat_runtime::attachments::attach_inputs;
use leat_runtime::{RunRequest, Runtime};

/// The columns that mean something to a run, besides the flow's inputs.
const RUN_COLUMNS: [&str; 4] = ["query", "turns", "history", "user"];

#[derive(Clone)]
pub struct Row {
    /// Where it is in its file.
    pub number: usize,
    /// The same for the same inputs, wherever the row has moved to. Rows that are alike are numbered.
    pub id: String,
    pub cells: Result<Map, Problem>,
}

pub async fn read(runtime: &Runtime, file: &EvalFile, warn: fn(&str)) -> Result<LocalBoxStream<'static, Row>, Problem> {
    let rows = match &file.eval.data {
        Dataset::Rows(rows) => {
            stream::iter((1..).zip(rows.clone()).map(|(number, cells)| rows::Row { number, inputs: Ok(cells) }))
                .boxed_local()
        }
        Dataset::File(path) => {
            rows::read(&file.folder().join(&**path), columns(runtime, file, warn), None).await?.boxed_local()
        }
    };
    let flow = file.flow.clone();
    let mut seen = HashMap::<String, usize>::new();
    let row = move |rows::Row { number, inputs: cells }| {
        let mut given = cells.as_ref().map(|cells| given(&flow, cells)).unwrap_or_default();
        given.sort_keys();
        let as_text: Vec<_> = given.iter().map(|(name, value)| (name, print::text(value))).collect();
        let digest = print::sha256(format!("{as_text:?}"))[..16].to_owned();
        let count = seen.entry(digest.clone()).and_modify(|count| *count += 1).or_insert(1);
        Row { number, id: format!("{digest}-{count}"), cells }
    };
    Ok(rows.map(row).boxed_local())
}

/// A table is read only for the columns that a run or a score uses.
fn columns(runtime: &Runtime, file: &EvalFile, warn: fn(&str)) -> Columns {
    let has_query = RunRequest { query: Some(String::new()), ..RunRequest::default() };
    let mut columns = Columns::new(&file.flow, &has_query, runtime.project.settings.limits.file_bytes, warn);
    let scored = file.eval.scores.iter().flat_map(|score| &score.columns).map(|column| column.name.clone());
    for name in RUN_COLUMNS.into_iter().map(Name::from).chain(scored) {
        if !columns.inputs.iter().any(|input| input.name == name) {
            columns.inputs.push(Input { name, ..Input::default() });
        }
    }
    columns
}

fn is_input(flow: &Flow, name: &str) -> bool {
    flow.graph.inputs.iter().any(|input| &*input.name == name)
}

/// The cells that a run is given. The others, such as an expected answer, are only for scores.
pub fn given(flow: &Flow, cells: &Map) -> Map {
    let is_given = |name: &str| is_input(flow, name) || RUN_COLUMNS.contains(&name);
    cells
        .iter()
        .filter(|(name, value)| is_given(name) && !value.is_null())
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect()
}

/// One for each turn.
pub async fn requests(runtime: &Runtime, file: &EvalFile, cells: &Map) -> Result<Vec<RunRequest>, Problem> {
    let flow = &file.flow;
    let mut inputs = given(flow, cells);
    let query = inputs.get("query").cloned();
    let mut take = |name: &str| if is_input(flow, name) { None } else { inputs.shift_remove(name) };
    let [_, turns, history, user] = RUN_COLUMNS.map(&mut take);
    let history = list_in("history", history)?.iter().map(earlier_turn).collect::<Result<_, _>>()?;
    let mut queries = list_in("turns", turns)?;
    queries.extend(query.iter().flat_map(|query| query.as_array().unwrap_or(std::slice::from_ref(query))).cloned());
    attach_inputs(runtime, &flow.graph.inputs, &mut inputs, &files_folder(file)).await?;

    let text = |value: &Value| print::text(value.get("query").unwrap_or(value)).to_string();
    let request = RunRequest { inputs, history, user: user.as_ref().map(text), ..RunRequest::default() };
    if queries.is_empty() {
        return Ok(vec![request]);
    }
    Ok(queries.iter().map(|query| RunRequest { query: Some(text(query)), ..request.clone() }).collect())
}

/// Where the files are that rows name.
fn files_folder(file: &EvalFile) -> PathBuf {
    match &file.eval.data {
        Dataset::Rows(_) => file.folder(),
        Dataset::File(path) if file.folder().join(&**path).is_dir() => PathBuf::new(),
        Dataset::File(path) => file.folder().join(&**path).with_file_name(""),
    }
}

fn list_in(column: &str, cell: Option<Value>) -> Result<Vec<Value>, Problem> {
    let list = Type::array(Type::Any).accept(&cell.unwrap_or_default());
    let list = list.map_err(|fault| Problem::invalid(format!("`{column}` {fault}")))?;
    Ok(list.as_array().unwrap_or_default().to_vec())
}

fn earlier_turn(turn: &Value) -> Result<Turn, Problem> {
    let (query, answer) = turn.get("query").zip(turn.get("answer")).ok_or_else(|| {
        Problem::invalid("a turn in `history` lacks its `query` or its `answer`")
            .hint("turns that are to be run go in `turns`")
    })?;
    Ok(Turn { query: print::text(query), answer: print::text(answer), ..Turn::default() })
}
