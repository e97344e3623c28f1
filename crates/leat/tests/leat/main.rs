//! Tests through the real binary, against servers on loopback.

mod approvals;
mod batch;
mod check;
mod code;
mod commands;
mod control;
mod conversations;
mod history;
mod http;
mod models;
mod resume;
mod sandbox;
mod secrets;
mod streaming;
mod support;
mod testing;
