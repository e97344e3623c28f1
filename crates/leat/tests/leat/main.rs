//! Tests through the real binary, against servers on loopback.

mod agents;
mod approvals;
mod batch;
mod check;
mod code;
mod commands;
mod compile;
mod control;
mod conversations;
mod dify;
mod files;
mod graph;
mod history;
mod http;
mod knowledge;
mod models;
mod plans;
mod postgres;
mod resume;
mod sandbox;
mod secrets;
mod serve;
mod streaming;
mod support;
mod testing;
mod tools;
