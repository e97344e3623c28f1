//! Offers a project to other programs.

pub mod mcp;
