//! Starts a run for each due time of each schedule, once.
//!
//! A run's id follows from its schedule and its due time, and the store takes an id once. So neither a crash nor a
//! second server can start it twice, and the schedule is advanced only when the run is seen in the store.

use std::collections::HashMap;
use std::sync::Arc;

use leat_core::print;
use leat_core::trigger::{Schedule, Trigger, TriggerKind};
use leat_runtime::RunRequest;

use crate::Server;
use crate::apps::App;
use crate::error::Result;

/// By schedule, the due time that is known to be seen to, so that the store is not asked in between.
pub type Settled = HashMap<String, i64>;

impl Server {
    pub(crate) async fn fire_schedules(self: &Arc<Self>, mut settled: Settled) -> Settled {
        let apps = self.apps();
        let now = leat_store::now();
        for (name, flow) in apps.files.iter().filter_map(|(name, file)| Some((name, file.flow.as_ref()?))) {
            for trigger in &flow.graph.triggers {
                let TriggerKind::Schedule(schedule) = &trigger.kind else { continue };
                let Some(due) = apps.runtime.project.timetable(schedule).ok().and_then(|it| it.last_due(now)) else {
                    continue;
                };
                // A schedule that is edited is a new one, and owes nothing for the past.
                let key = format!("{name}/{}/{}", schedule.cron, schedule.timezone.as_deref().unwrap_or_default());
                let key = format!("{key}/{}", trigger.id);
                let app = App {
                    name: name.clone(),
                    flow: flow.clone(),
                    runtime: apps.runtime.clone(),
                    pinned: Default::default(),
                    budget_key: None,
                };
                if settled.get(&key) == Some(&due) {
                    continue;
                }
                match self.fire(&app, trigger, schedule, &key, due).await {
                    Ok(true) => drop(settled.insert(key, due)),
                    Ok(false) => {}
                    Err(error) => tracing::warn!(app = app.name, "a scheduled run is delayed: {}", error.message),
                }
            }
        }
        settled
    }

    /// Says whether the due time has been handled.
    async fn fire(
        self: &Arc<Self>,
        app: &App,
        trigger: &Trigger,
        schedule: &Schedule,
        key: &str,
        due: i64,
    ) -> Result<bool> {
        let run_id = uuid::Uuid::from_u128(
            u128::from_str_radix(&print::sha256(format!("{key}/{due}"))[..32], 16).unwrap_or_default(),
        )
        .to_string();
        let name = key.to_owned();
        let id = run_id.clone();
        let is_live = self.runs.live(&run_id).is_some();
        let is_owed = move |db: &leat_store::Db<'_>| {
            Ok(db.schedule_done_until(&name)?.is_some_and(|until| until < due) && db.run(&id)?.is_none())
        };
        if self.store.read(is_owed).await? {
            let inputs = schedule.inputs.clone();
            let query = schedule.query.as_deref().map(Into::into);
            let request = RunRequest {
                inputs,
                query,
                trigger: Some(trigger.id.clone()),
                run_id: Some(run_id),
                ..RunRequest::default()
            };
            match if is_live { Ok(()) } else { self.start(app, request, false).await.map(drop) } {
                Err(error) if error.status == 400 => tracing::error!(
                    app = app.name,
                    hint = error.hint,
                    "a scheduled run cannot start: {}",
                    error.message
                ),
                Err(error) => return Err(error),
                Ok(()) => return Ok(false),
            }
        }
        let name = key.to_owned();
        self.store.write(move |db| db.advance_schedule(&name, due)).await?;
        Ok(true)
    }
}
