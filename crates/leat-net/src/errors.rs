//! What a transport error means for a retry, in words that name its cause.

use std::error::Error;

use leat_core::effect::{Failure, FailureKind};

use crate::guard::Refused;

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

pub fn transport_failure(error: &(dyn Error + 'static)) -> Failure {
    if let Some(refused) = causes(error).find_map(|cause| cause.downcast_ref::<Refused>()) {
        return refused.into();
    }
    if causes(error).filter_map(|cause| cause.downcast_ref::<reqwest::Error>()).any(reqwest::Error::is_connect) {
        return Failure::new(FailureKind::Unsent, format!("could not connect: {}", root_cause(error)))
            .hint("check the address, and that the service is running");
    }
    Failure::new(FailureKind::Transient, format!("the reply was lost: {}", root_cause(error)))
}

pub fn silence(seconds: u64) -> Failure {
    Failure::new(FailureKind::Transient, format!("timed out after {seconds} s without a reply"))
        .hint("to wait longer, raise `read` in the step's `timeout`")
}

pub fn after_redirect(failure: Failure) -> Failure {
    let message = format!("after a redirect, {}", failure.message);
    Failure { kind: failure.kind.max(FailureKind::Transient), message, ..failure }
}
