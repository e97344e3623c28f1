//! An eval's rows, and the runs that each one asks for.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use futures_util::StreamExt;
use futures_util::stream::{self, LocalBoxStream};
use leat_batch::rows::{self, Columns};
use leat_core::diagnostic::suggest;
use leat_core::effect::Turn;
use leat_core::input::Input;
use leat_core::{Code, Diagnostic, Map, Name, Type, Value, print};
use leat_lang::eval_file::Dataset;
use leat_project::{Checked, EvalFile, FileKind, Flow, Problem};
use leat_runtime::attachments::attach_inputs;
use leat_runtime::{RunRequest, Runtime, checks, drive};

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

/// Counts the rows. It refuses data of which no row can run, or in which no row has a column that a score reads.
pub async fn survey(runtime: &Runtime, file: &EvalFile, warn: fn(&str)) -> Result<usize, Problem> {
    let at_data = |problem: Problem| {
        let error = Diagnostic::error(Code::BadValue, file.eval.data_span, problem.error.message);
        refusal(file, vec![Diagnostic { hint: problem.error.hint, ..error }])
    };
    let mut rows = read(runtime, file, warn).await.map_err(at_data)?;
    let mut count = 0;
    let mut filled = BTreeSet::new();
    let mut verdict = None;
    while let Some(Row { number, cells, .. }) = rows.next().await {
        count += 1;
        filled.extend(cells.iter().flat_map(Map::keys).cloned());
        if !matches!(verdict, Some(Ok(()))) {
            let this = can_run(runtime, file, cells).await.map_err(|mut problem| {
                problem.error.message = format!("no row can be run; row {number}: {}", problem.error.message);
                problem.hint("give each row the flow's inputs, and a `query` if it answers one")
            });
            verdict = if this.is_ok() { Some(this) } else { verdict.or(Some(this)) };
        }
    }
    verdict.unwrap_or_else(|| Err(Problem::invalid("the data has no rows").hint("add some"))).map_err(at_data)?;

    let missing =
        file.eval.scores.iter().flat_map(|score| &score.columns).filter(|column| !filled.contains(&column.name));
    let report = |column: &leat_lang::score::Column| {
        let hint = suggest(&column.name, filled.iter().map(|name| &**name), "add that column; the ones in use are");
        Diagnostic::error(Code::UnknownField, column.span, format!("no row has a value for `{}`", column.name))
            .hint(hint)
    };
    let missing: Vec<_> = missing.map(report).collect();
    if missing.is_empty() { Ok(count) } else { Err(refusal(file, missing)) }
}

/// Files are not read for this, so a row that names one passes.
async fn can_run(runtime: &Runtime, file: &EvalFile, cells: Result<Map, Problem>) -> Result<(), Problem> {
    let cells = cells?;
    if file.flow.graph.inputs.iter().any(|input| input.ty.holds_files() && cells.contains_key(&input.name)) {
        return Ok(());
    }
    requests(runtime, file, &cells)
        .await?
        .iter()
        .try_for_each(|request| drive::start(runtime, &file.flow, request, "").map(drop))
}

/// All that can be found wrong with any of leat's files. For an eval, that includes its data.
pub async fn check(runtime: &Runtime, path: &Path, warn: fn(&str)) -> Checked {
    if !runtime.project.source(path).is_ok_and(|source| FileKind::of(path, &source) == FileKind::Eval) {
        return checks::check(runtime, path).await;
    }
    let file = match runtime.project.load_eval(path) {
        Ok(file) => file,
        Err(checked) => return checked,
    };
    let fault = survey(runtime, &file, warn).await.err().and_then(|problem| problem.error.shown);
    fault.unwrap_or(Checked { source: file.source, diagnostics: Vec::new() })
}

fn refusal(file: &EvalFile, diagnostics: Vec<Diagnostic>) -> Problem {
    Checked { source: file.source.clone(), diagnostics }.into()
}
