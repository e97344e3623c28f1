//! Other systems than Linux, where code runs only with `confine = false`.

use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use crate::CodeError;

const WHY: &str = "leat confines code only on Linux";

pub fn describe() -> Result<String, CodeError> {
    Err(CodeError::unconfinable(WHY))
}

pub fn ruleset(_: &[PathBuf], _: &Path) -> Result<OwnedFd, CodeError> {
    Err(CodeError::unconfinable(WHY))
}

pub fn python_filters(_: bool) -> Result<Vec<String>, CodeError> {
    Err(CodeError::unconfinable(WHY))
}

pub fn compute_only() -> impl Fn() -> Result<(), String> {
    || Err(WHY.to_owned())
}

pub fn die_with_parent() {}
