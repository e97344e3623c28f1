//! Model calls: the files that they show the model, what they may cost, and the replies that are cached.

use std::collections::HashMap;
use std::time::Instant;

use leat_core::effect::{Cause, Failure, ModelReply, ModelRequest};
use leat_core::file::File;
use leat_core::{Value, print};

use super::CallScope;
use crate::runtime::Runtime;
use crate::spending::{CacheEntry, require_price};

pub async fn call(
    runtime: &Runtime,
    request: &ModelRequest,
    scope: &CallScope,
    on_text: impl FnMut(&str),
) -> Result<ModelReply, Failure> {
    let Some(cache) = &runtime.cache else { return pay(runtime, request, scope, on_text).await };
    let routes = &runtime.services.models.routes;
    let masker = runtime.masker();
    let target = routes.locate(request.model.as_ref())?;
    // Where it goes counts, and not the name that the step has for it.
    let sent = masker.seal(&Value::of(&ModelRequest { model: None, ..request.clone() }));
    let slot = match cache.look_up(&print::sha256(format!("{} {sent}", target.identity()))) {
        CacheEntry::Vacant { slot } => slot,
        CacheEntry::Found(sealed) => {
            let mut reply = converted(&sealed, |it| masker.unseal(it));
            reply.usage.cost = routes.own_cost(&target.name, reply.usage).or(reply.usage.cost);
            return Ok(reply);
        }
    };
    let began = Instant::now();
    let reply = Box::pin(pay(runtime, request, scope, on_text)).await?;
    cache.keep(&slot, &converted(&reply, |it| masker.seal(it)), began.elapsed());
    Ok(reply)
}

fn converted(reply: &ModelReply, convert: impl Fn(&Value) -> Value) -> ModelReply {
    convert(&Value::of(reply)).to_record().expect("only the texts of a reply have changed")
}

async fn pay(
    runtime: &Runtime,
    request: &ModelRequest,
    scope: &CallScope,
    on_text: impl FnMut(&str),
) -> Result<ModelReply, Failure> {
    // One that cannot be read is a fault only if it is sent.
    let mut contents = HashMap::new();
    for message in &request.messages {
        for file in message.files.iter().filter(|file| file.is_viewable()) {
            contents.insert(file.hash.clone(), scope.files.get(file).await);
        }
    }
    let read = |file: &File| contents.get(&file.hash).cloned().unwrap_or_else(|| Err(Failure::wrong_outcome()));
    let reply =
        runtime.services.models.chat_if(check_budgets(runtime, request, scope), request, &read, on_text).await?;
    runtime.cap.iter().for_each(|cap| cap.add(reply.usage));
    Ok(reply)
}

async fn check_budgets(runtime: &Runtime, request: &ModelRequest, scope: &CallScope) -> Result<(), Failure> {
    if runtime.cap.is_some() || scope.budget_key.is_some() {
        require_price(&runtime.services.models.routes, request.model.as_ref())?;
    }
    runtime.cap.iter().try_for_each(|cap| cap.check())?;
    let Some(key) = scope.budget_key.clone() else { return Ok(()) };
    match Box::pin(runtime.history()?.read(move |db| db.budget(&key))).await? {
        Some(budget) if budget.spent_today >= budget.daily => {
            let failure = Failure::fatal("today's budget has been used up").hint("it starts again at midnight UTC");
            Err(failure.caused_by(Cause::Budget))
        }
        _ => Ok(()),
    }
}
