//! What starts a run with nobody asking.

use crate::source::Span;
use crate::value::{Map, Name};

#[derive(Clone, Debug)]
pub struct Trigger {
    /// The value of `sys.trigger` in the runs that it starts.
    pub id: Name,
    pub span: Span,
    pub kind: TriggerKind,
}

#[derive(Clone, Debug)]
pub enum TriggerKind {
    Schedule(Schedule),
    Webhook(Webhook),
}

#[derive(Clone, Debug, Default)]
pub struct Schedule {
    pub cron: Name,
    pub timezone: Option<Name>,
    pub inputs: Map,
    pub query: Option<Name>,
}

#[derive(Clone, Debug, Default)]
pub struct Webhook {
    /// The name of the secret that its senders have.
    pub secret: Option<Name>,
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
