//! Tests through the real binary, against servers on loopback.

mod batch;
mod check;
mod code;
mod commands;
mod control;
mod http;
mod models;
mod sandbox;
mod secrets;
mod streaming;
mod support;
