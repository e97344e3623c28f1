//! When a schedule is due.

use croner::Cron;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use leat_core::trigger::{Schedule, TriggerKind};
use leat_core::{Code, Diagnostic, Graph, input};

use crate::needs::Needs;
use crate::project::Project;

pub struct Timetable {
    cron: Cron,
    zone: TimeZone,
}

impl Timetable {
    /// The last due time that is not after `now`. Both are milliseconds since 1970.
    pub fn last_due(&self, now: i64) -> Option<i64> {
        let now = Timestamp::from_second(now / 1000).ok()?.to_zoned_datetime(self.zone.clone());
        Some(self.cron.find_previous_occurrence(&now, true).ok()?.timestamp().as_millisecond())
    }
}

impl Project {
    /// In the schedule's time zone, or else the project's, or else UTC.
    pub fn timetable(&self, schedule: &Schedule) -> Result<Timetable, String> {
        let cron = schedule.cron.trim().parse().map_err(|error| format!("this is not a cron expression: {error}"))?;
        let zone = schedule.timezone.as_deref().or(self.settings.timezone.as_deref());
        let zone = zone.map_or(Ok(TimeZone::UTC), |name| {
            TimeZone::get(name).map_err(|_| format!("there is no time zone `{name}`"))
        })?;
        Ok(Timetable { cron, zone })
    }

    pub(crate) fn check_schedules(&self, graph: &Graph, found: &mut Vec<Diagnostic>) {
        for trigger in &graph.triggers {
            let TriggerKind::Schedule(schedule) = &trigger.kind else { continue };
            let error = |message| Diagnostic::error(Code::BadValue, trigger.span, message);
            let hint =
                "write minute, hour, day, month and weekday, as in \"0 9 * * MON-FRI\", and a zone such as Europe/Oslo";
            found.extend(self.timetable(schedule).err().map(|fault| error(fault).hint(hint)));
            let lacks_query = graph.dify_mode.is_none() && schedule.query.is_none() && Needs::of(graph).query;
            let lack = input::bind(&graph.inputs, &schedule.inputs, "input")
                .err()
                .or(lacks_query.then(|| "it reads `sys.query`".into()));
            found.extend(lack.map(|lack| {
                error(format!("a schedule cannot start this flow: {lack}"))
                    .hint("give the schedule `inputs` or `query`")
            }));
        }
    }
}
