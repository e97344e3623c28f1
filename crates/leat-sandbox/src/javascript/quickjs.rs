//! One call on QuickJS, in a child that is already confined.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;

use leat_core::{json, print};
use rquickjs::context::EvalOptions;
use rquickjs::function::{IntoArgs, Rest};
use rquickjs::promise::MaybePromise;
use rquickjs::{Coerced, Context, Ctx, Exception, FromJs, Function, Object, Runtime, Type, Value};

use super::heap::{Heap, Meter};
use crate::call::{Job, Mode, Reply};

/// `Date` reads the time zone's file when it is first used, which a confined child cannot.
#[expect(unsafe_code)]
pub fn load_time_zone() {
    unsafe extern "C" {
        fn tzset();
    }
    // SAFETY: it takes nothing, and no other thread can be changing the environment.
    unsafe { tzset() }
}

/// The reply to a job, as JSON.
pub fn answer(job: &Job) -> Vec<u8> {
    let meter = Rc::new(Meter::default());
    meter.limit.set(usize::MAX);
    // Made after the fork, or every child would draw the same random numbers.
    let runtime = Runtime::new_with_alloc(Heap(meter.clone())).expect("there is no limit yet");
    let context = Context::full(&runtime).expect("there is no limit yet");
    runtime.set_max_stack_size(job.budget.max_stack_bytes as usize);
    let reply = context.with(|ctx| {
        let frame = frame(&ctx).expect("there is no limit yet");
        let result = furnish(&ctx, &frame, job.mode).and_then(|()| mend_locales(&ctx, &job.code)).and_then(|()| {
            meter.limit.set(job.budget.memory_bytes as usize);
            run(&ctx, &frame, job)
        });
        let out_of_memory = meter.refused.get();
        meter.limit.update(|limit| limit.saturating_mul(2));
        let reply = match result {
            Ok(json) if json.len() as u64 > job.budget.max_output_bytes => too_large(&json),
            Ok(json) => return format!("{{\"result\":{json}}}").into_bytes(),
            Err(_) if out_of_memory => exceeded("memory_bytes", "the code ran out of memory".into()),
            Err(error) => describe(&ctx, &frame, &error, job),
        };
        serde_json::to_vec(&reply).expect("a reply is JSON")
    });
    // The process is about to end, which frees everything faster.
    std::mem::forget((context, runtime));
    reply
}

/// The functions of `frame.js`.
fn frame<'js>(ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    ctx.eval::<Function<'js>, _>(include_str!("frame.js"))?.call((json::MARK.to_string(),))
}

fn call<'js, R: FromJs<'js>>(frame: &Object<'js>, name: &str, arguments: impl IntoArgs<'js>) -> rquickjs::Result<R> {
    frame.get::<_, Function<'js>>(name)?.call(arguments)
}

fn furnish<'js>(ctx: &Ctx<'js>, frame: &Object<'js>, mode: Mode) -> rquickjs::Result<()> {
    let globals = ctx.globals();
    globals.set("sha256", Function::new(ctx.clone(), |text: Coerced<String>| print::sha256(text.0))?)?;
    if mode != Mode::Main {
        return call(frame, "removeExtras", ());
    }
    let frame = frame.clone();
    let log = Function::new(ctx.clone(), move |values: Rest<Value<'js>>| {
        let shown = |value: &Value<'js>| call::<String>(&frame, "shown", (value.clone(),)).unwrap_or_default();
        let line = values.iter().map(shown).collect::<Vec<_>>().join(" ");
        let _ = writeln!(std::io::stdout(), "{line}");
    })?;
    let console = Object::new(ctx.clone())?;
    ["log", "info", "debug", "warn", "error"].into_iter().try_for_each(|name| console.set(name, log.clone()))?;
    globals.set("console", console)
}

/// Most code has no use for them, and is spared the time.
fn mend_locales(ctx: &Ctx<'_>, code: &str) -> rquickjs::Result<()> {
    if code.contains("ocale") { ctx.eval(include_str!("locale.js")) } else { Ok(()) }
}

fn run<'js>(ctx: &Ctx<'js>, frame: &Object<'js>, job: &Job) -> rquickjs::Result<String> {
    let source: String = call(frame, "wrap", (&*job.code, matches!(job.mode, Mode::Main | Mode::InspectMain)))?;
    let file: String = frame.get("FILE")?;
    if matches!(job.mode, Mode::InspectBody | Mode::InspectMain) {
        return parse_only(ctx, &source, &file).map(|()| "null".into());
    }
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file);
    let function: Option<Function<'js>> = ctx.eval_with_options(source, options)?;
    let function = function.ok_or_else(|| Exception::throw_message(ctx, "the code defines no function `main`"))?;
    let input = from_json(ctx, &job.input)?;
    let returned: MaybePromise<'js> = match job.mode {
        Mode::Main => function.call((input,))?,
        _ => ctx.globals().set("input", input).and_then(|()| function.call(()))?,
    };
    call(frame, "toJson", (returned.finish::<Value<'js>>()?,))
}

#[expect(unsafe_code)]
fn parse_only(ctx: &Ctx<'_>, source: &str, file: &str) -> rquickjs::Result<()> {
    use rquickjs::qjs::{JS_EVAL_FLAG_COMPILE_ONLY, JS_Eval};
    let text = std::ffi::CString::new(source)?;
    let name = std::ffi::CString::new(file)?;
    // SAFETY: both strings end in NUL and outlive the call, and `Value` takes over the reference that it returns.
    let compiled = unsafe {
        let raw = JS_Eval(
            ctx.as_raw().as_ptr(),
            text.as_ptr(),
            source.len() as _,
            name.as_ptr(),
            JS_EVAL_FLAG_COMPILE_ONLY as _,
        );
        Value::from_raw(ctx.clone(), raw)
    };
    if compiled.type_of() == Type::Exception || ctx.has_exception() { Err(rquickjs::Error::Exception) } else { Ok(()) }
}

/// `JSON.parse`, except that a whole number that it would round becomes a BigInt.
fn from_json<'js>(ctx: &Ctx<'js>, text: &str) -> rquickjs::Result<Value<'js>> {
    match json::mark_for_javascript(text.as_bytes()) {
        Cow::Borrowed(_) => ctx.json_parse(text),
        Cow::Owned(marked) => {
            let revive: Function<'js> = ctx.eval(include_str!("revive.js"))?;
            revive.call((String::from_utf8_lossy(&marked).into_owned(), json::MARK.to_string()))
        }
    }
}

fn exceeded(limit: &str, what: String) -> Reply {
    Reply::Exceeded { limit: limit.into(), what }
}

fn too_large(json: &str) -> Reply {
    let outputs: BTreeMap<String, leat_core::Value> = serde_json::from_str(json).unwrap_or_default();
    let largest = outputs.iter().map(|(name, value)| (value.to_string().len(), name)).max();
    let share = largest.map(|(size, name)| format!(", and output `{}` {size}", print::excerpt(name, 100)));
    exceeded("max_output_bytes", format!("the result is {} bytes{}", json.len(), share.unwrap_or_default()))
}

fn describe<'js>(ctx: &Ctx<'js>, frame: &Object<'js>, error: &rquickjs::Error, job: &Job) -> Reply {
    let described = || {
        let reply: Value<'js> = call(frame, "describe", (ctx.catch(), &*job.code)).ok()?;
        serde_json::from_str(&ctx.json_stringify(reply).ok()??.to_string().ok()?).ok()
    };
    let message = match error {
        rquickjs::Error::Exception if let Some(reply) = described() => return reply,
        rquickjs::Error::WouldBlock => "the code returned a promise that never settles".into(),
        other => other.to_string(),
    };
    Reply::Threw { message, lines: Vec::new(), hint: None }
}
