//! The runs, and one run.

use std::collections::HashMap;

use axum::extract::{Path, Query, State};
use leat_runtime::{StepRecord, StepStatus};
use serde::Deserialize;
use serde_json::{Value, json};

use super::approvals::form;
use super::chart;
use super::render::{Page, drawn, exact, page};
use crate::Shared;
use crate::api::runs::RunParams;
use crate::api::{approval_with_links, files_of};
use crate::files::with_file_links;

const STEPS_PER_PAGE: usize = 200;

#[derive(Deserialize)]
pub struct Chart {
    #[serde(default)]
    period: String,
}

pub async fn list(
    State(server): State<Shared>,
    Query(params): Query<RunParams>,
    Query(Chart { period }): Query<Chart>,
) -> Page {
    let filter = params.filter()?;
    let (runs, has_more) = server.page_of_runs(&filter).await?;
    page(
        "runs",
        json!({
            "runs": runs,
            "has_more": has_more,
            "which": params,
            "totals": server.totals(&filter).await?,
            "chart": chart::of(&server, filter.served_as, &period).await?,
            "apps": server.app_names().await?,
        }),
    )
}

#[derive(Deserialize)]
pub struct Paging {
    /// The first step of the timeline to show.
    #[serde(default)]
    from: usize,
}

/// Each container is followed by its rounds in order, whatever the order in which they ran. With each step's depth.
fn in_reading_order(steps: &[StepRecord]) -> Vec<(usize, usize)> {
    let mut inside = HashMap::<_, Vec<_>>::new();
    steps
        .iter()
        .enumerate()
        .filter(|(_, step)| step.status != StepStatus::Skipped)
        .for_each(|(position, step)| inside.entry(step.parent).or_default().push(position));
    let mut children = |parent, depth| {
        let mut all = inside.remove(&parent).unwrap_or_default();
        all.sort_by_key(|position| std::cmp::Reverse((steps[*position].round, *position)));
        all.into_iter().map(move |position| (position, depth))
    };
    let mut unvisited = Vec::from_iter(children(None, 0));
    let mut order = Vec::new();
    while let Some((position, depth)) = unvisited.pop() {
        order.push((position, depth));
        unvisited.extend(children(Some(position), depth + 1));
    }
    order
}

/// The gravest first.
const STATES: [(StepStatus, &str); 7] = [
    (StepStatus::Failed, "failed"),
    (StepStatus::Running, "running"),
    (StepStatus::Waiting, "waiting"),
    (StepStatus::Recovered, "recovered"),
    (StepStatus::Succeeded, "succeeded"),
    (StepStatus::Cancelled, "skipped"),
    (StepStatus::Skipped, "skipped"),
];

pub async fn show(State(server): State<Shared>, Path(id): Path<String>, Query(Paging { from }): Query<Paging>) -> Page {
    let owner = server.runs.owner_of(&id).await?;
    let live = server.runs.live(&id);
    let mut run = server.runs.show(&id).await?;
    let steps = live.map_or(run.result.steps.take().unwrap_or_default(), |live| {
        live.steps().iter().map(|step| (**step).clone()).collect()
    });
    let order = in_reading_order(&steps);

    // A shape stands for the gravest of its executions.
    let mut gravest = HashMap::new();
    let shown_at: HashMap<_, _> = order.iter().map(|(position, _)| *position).zip(0..).collect();
    for (position, step) in steps.iter().enumerate().filter(|(_, step)| !step.called) {
        let rank = (STATES.iter().position(|(status, _)| *status == step.status).unwrap_or(0), position);
        gravest.entry(&step.node).and_modify(|known: &mut (usize, usize)| *known = rank.min(*known)).or_insert(rank);
    }
    let recorded = server.runs.recorded(&id).await.ok();
    let mut diagram = recorded.as_ref().map(|run| run.flow.diagram());
    diagram.iter_mut().for_each(|diagram| {
        diagram.each_shape(&mut |shape| {
            let Some((rank, position)) = gravest.get(&shape.id) else { return };
            let start = shown_at.get(position).map(|index: &usize| index / STEPS_PER_PAGE * STEPS_PER_PAGE);
            let query = |start| if start == from { String::new() } else { format!("?from={start}") };
            shape.state = Some(STATES[*rank].1);
            shape.href = start.map(|start| format!("{}#step-{position}", query(start)));
        })
    });

    let took = (run.ended_at_ms.unwrap_or_else(leat_store::now) - run.started_at_ms) as f64;
    let whole = steps
        .iter()
        .map(|step| if step.is_open() { took } else { step.started_ms + step.elapsed_ms })
        .fold(0.001, f64::max);
    let row = |(position, depth): &(usize, usize)| {
        let step = &steps[*position];
        let percent = |ms: f64| (ms / whole * 1000.0).round() / 10.0;
        let width = percent(if step.is_open() { whole - step.started_ms } else { step.elapsed_ms }).max(1.0);
        json!({
            "position": position,
            "depth": depth,
            "title": step.title(),
            "step": exact(step),
            "x": percent(step.started_ms).min(100.0 - width),
            "width": width,
        })
    };
    let links = files_of(&id);
    run.result.answer = run.result.answer.map(|answer| with_file_links(answer, &links));
    page(
        "run",
        json!({
            "took": took,
            "graph": diagram.and_then(|it| drawn(&it, &run.flow)),
            "owner": owner.app,
            "rows": order.iter().skip(from).take(STEPS_PER_PAGE).map(row).collect::<Value>(),
            "from": from,
            "per_page": STEPS_PER_PAGE,
            "steps": order.len(),
            "approvals": run.result.pending.iter().cloned().map(approval_with_links).map(|it| form(&it)).collect::<Value>(),
            "answered_by": run.answers.iter().map(|it| it.answered_by.to_string()).collect::<Value>(),
            "of_plan": run.of_plan,
            "has_changed": recorded.is_some_and(|run| run.has_changed),
            "run": exact(&run),
        }),
    )
}
