//! `leat chat`.

use leat_core::Name;
use leat_core::graph::Kind;
use leat_project::Problem;
use leat_runtime::agents::Agents;
use leat_runtime::attachments::attach_inputs;
use leat_runtime::{RunRequest, Runs};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use crate::args::ChatArgs;
use crate::output::{self, DIM, Exit, Output};
use crate::progress::Terminal;
use crate::projects::open_to_run;
use crate::signals::Stop;
use crate::{approve, run};

pub async fn chat(args: ChatArgs, output: Output) -> Result<Exit, Problem> {
    let runtime = open_to_run(&args.file, args.model.model, args.no_history)?;
    output::show_files_of(&runtime);
    let flow = Agents::of(&runtime).open(&args.file).await?;
    if flow.graph.kind == Kind::Workflow {
        return Err(
            Problem::invalid(format!("{} is a workflow, which has no answer", flow.source.name)).hint("use `leat run`")
        );
    }
    let mut greets = args.conversation.is_none() && flow.agent.as_ref().is_some_and(|agent| agent.settings.greets());
    let name =
        args.conversation.unwrap_or_else(|| jiff::Timestamp::now().strftime("chat-%Y%m%d-%H%M%S-%3f").to_string());
    let mut inputs = args.inputs.read(&runtime.project.settings.limits, &flow.graph.inputs)?;
    attach_inputs(&runtime, &flow.graph.inputs, &mut inputs, std::path::Path::new("")).await?;
    let request = RunRequest { inputs, user: args.user, conversation: Some(name.clone()), ..RunRequest::default() };
    let runs = Runs::new(runtime);
    runs.check(&flow, &RunRequest { query: Some("any message".into()), ..request.clone() }).await?;

    let unreadable = |error: ReadlineError| Problem::failed(format!("cannot read from the terminal: {error}"));
    let mut editor = DefaultEditor::new().map_err(unreadable)?;
    let is_interactive = approve::is_interactive();
    if is_interactive {
        output::note(format_args!("{DIM}{}, conversation {name}. Ctrl-D ends it.{DIM:#}", flow.graph.name));
    }
    let mut exit = Exit::Done;
    let mut choices = Vec::<Name>::new();
    if is_interactive {
        choices.clone_from(&flow.graph.opening.questions);
        flow.graph.opening.statement.iter().for_each(|text| output::line(output::printable(text)));
        crate::report::choices(&choices);
    }
    loop {
        let typed = if greets { Ok(String::new()) } else { editor.readline(if is_interactive { "› " } else { "" }) };
        let query = match typed {
            Ok(nothing) if std::mem::take(&mut greets) => nothing,
            Ok(line)
                if let Some(choice) =
                    line.trim().parse::<usize>().ok().and_then(|n| choices.get(n.checked_sub(1)?)) =>
            {
                choice.to_string()
            }
            Ok(line) if line.trim().is_empty() => continue,
            Ok(line) => line,
            Err(ReadlineError::Eof | ReadlineError::Interrupted) => {
                return Ok(if is_interactive { Exit::Done } else { exit });
            }
            Err(error) => return Err(unreadable(error)),
        };
        let _ = editor.add_history_entry(&query);
        let stop = Stop::on_ctrl_c();
        let mut terminal = Terminal::new(!output.json);
        let result = runs.run(&flow, RunRequest { query: Some(query), ..request.clone() }, &mut terminal, &stop).await;
        choices = result.extras.menu_items.iter().chain(result.extras.suggestions.iter().flatten()).cloned().collect();
        let ended = run::ask_and_report(&runs, result, terminal, output, &stop).await?;
        exit = if ended == Exit::Done { exit } else { ended };
    }
}
