//! What starts a run with nobody asking.

use crate::source::Span;
use crate::value::Name;

#[derive(Clone, Debug)]
pub struct Trigger {
    /// The value of `sys.trigger` in the runs that it starts.
    pub id: Name,
    pub span: Span,
    pub kind: TriggerKind,
}

#[derive(Clone, Debug)]
pub enum TriggerKind {
    Schedule { cron: Name, timezone: Option<Name> },
    Webhook(Webhook),
}

#[derive(Clone, Debug, Default)]
pub struct Webhook {
    /// The inputs that come from a header or from the query, with their names there. The rest are keys of the body.
    pub headers: Vec<(Name, Name)>,
    pub params: Vec<(Name, Name)>,
    /// The status and body to reply with.
    pub response: Option<(u16, Name)>,
}

impl Webhook {
    /// The input that is given the whole request, if it is declared.
    pub const RAW_INPUT: &str = "_webhook_raw";
}
