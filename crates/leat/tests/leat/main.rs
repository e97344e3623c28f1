//! Tests through the real binary, against servers on loopback.

mod batch;
mod check;
mod commands;
mod control;
mod http;
mod models;
mod secrets;
mod streaming;
mod support;
