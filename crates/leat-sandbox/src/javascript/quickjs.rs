//! One call on QuickJS, in a child that is already confined.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::rc::Rc;

use leat_core::{json, print};
use rquickjs::context::EvalOptions;
use rquickjs::function::{Rest, This};
use rquickjs::promise::MaybePromise;
use rquickjs::{Coerced, Context, Ctx, Exception, FromJs, Function, Object, Runtime, Type, Value};

use super::heap::{Heap, Meter};
use crate::call::{Job, Mode, Reply};

const FILE: &str = "<code>";

/// QuickJS adds these to ECMAScript's built-ins.
const EXTRAS: [&str; 7] =
    ["performance", "queueMicrotask", "navigator", "atob", "btoa", "DOMException", "InternalError"];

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
    let outcome = context.with(|ctx| {
        let result = furnish(&ctx, job.mode).and_then(|()| mend_locales(&ctx, &job.code)).and_then(|()| {
            meter.limit.set(job.budget.memory_bytes as usize);
            run(&ctx, job)
        });
        let out_of_memory = meter.refused.get();
        meter.limit.update(|limit| limit.saturating_mul(2));
        match result {
            Ok(json) if json.len() as u64 > job.budget.max_output_bytes => Err(too_large(&json)),
            Ok(json) => Ok(json),
            Err(_) if out_of_memory => Err(exceeded("memory_bytes", "the code ran out of memory".into())),
            Err(error) => Err(describe(&ctx, &error, job)),
        }
    });
    // The process is about to end, which frees everything faster.
    std::mem::forget((context, runtime));
    match outcome {
        Ok(json) => format!("{{\"result\":{json}}}").into_bytes(),
        Err(reply) => serde_json::to_vec(&reply).expect("a reply is JSON"),
    }
}

fn furnish<'js>(ctx: &Ctx<'js>, mode: Mode) -> rquickjs::Result<()> {
    let globals = ctx.globals();
    globals.set("sha256", Function::new(ctx.clone(), |text: Coerced<String>| print::sha256(text.0))?)?;
    if mode != Mode::Main {
        return EXTRAS.into_iter().try_for_each(|name| globals.remove(name));
    }
    let log = Function::new(ctx.clone(), |values: Rest<Value<'js>>| {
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

fn run<'js>(ctx: &Ctx<'js>, job: &Job) -> rquickjs::Result<String> {
    let code = &job.code;
    // The code starts on the first line, so that line numbers are its own.
    let source = match job.mode {
        Mode::Body | Mode::InspectBody => format!("(function () {{{code}\n}})"),
        Mode::Main | Mode::InspectMain => format!("{code}\n;typeof main === 'function' ? main : null"),
        Mode::Script => unreachable!("scripts are Python"),
    };
    if matches!(job.mode, Mode::InspectBody | Mode::InspectMain) {
        return parse_only(ctx, &source).map(|()| "null".into());
    }
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(FILE.into());
    let function: Option<Function<'js>> = ctx.eval_with_options(source, options)?;
    let function = function.ok_or_else(|| Exception::throw_message(ctx, "the code defines no function `main`"))?;
    let input = from_json(ctx, &job.input)?;
    let returned: MaybePromise<'js> = match job.mode {
        Mode::Main => function.call((input,))?,
        _ => ctx.globals().set("input", input).and_then(|()| function.call(()))?,
    };
    to_json(ctx, returned.finish()?)
}

#[expect(unsafe_code)]
fn parse_only(ctx: &Ctx<'_>, source: &str) -> rquickjs::Result<()> {
    use rquickjs::qjs::{JS_EVAL_FLAG_COMPILE_ONLY, JS_Eval};
    let text = std::ffi::CString::new(source)?;
    let name = std::ffi::CString::new(FILE)?;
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

/// `JSON.stringify`, except that what it would turn into `null` or `{}` in silence is an error.
fn to_json<'js>(ctx: &Ctx<'js>, result: Value<'js>) -> rquickjs::Result<String> {
    let collections = ["Map", "Set", "Promise"].map(|name| ctx.globals().get::<_, Value<'js>>(name).ok());
    let root = result.clone();
    let output = std::cell::RefCell::new("the result".to_owned());
    let replacer = move |ctx: Ctx<'js>, holder: This<Value<'js>>, key: Coerced<String>, value: Value<'js>| {
        if holder.0 == root && !root.is_array() {
            output.replace(format!("output `{}`", key.0));
        }
        let is_collection =
            |object: &Object<'js>| collections.iter().flatten().any(|class| object.is_instance_of(class));
        let fault = match value.type_of() {
            Type::Float if !value.as_float().is_some_and(f64::is_finite) => "NaN or an infinity",
            Type::Function | Type::Constructor => "a function",
            Type::Symbol => "a symbol",
            Type::BigInt => {
                let Coerced::<String>(digits) = value.get()?;
                return rquickjs::IntoJs::into_js(format!("{}{digits}", json::MARK), &ctx);
            }
            Type::Object | Type::Promise if value.as_object().is_some_and(is_collection) => "a Map, a Set or a Promise",
            _ => return Ok(value),
        };
        Err(Exception::throw_type(&ctx, &format!("{} is not JSON: it holds {fault}", output.borrow())))
    };
    let json = ctx.json_stringify_replacer(result, Function::new(ctx.clone(), replacer)?)?;
    json.map_or(Ok("null".into()), |json| json.to_string().map(|json| mend_surrogates(&json)))
}

/// Slicing a string can leave half of an emoji. `stringify` escapes only such halves, which no other language can read.
fn mend_surrogates(json: &str) -> String {
    let mut mended = String::with_capacity(json.len());
    let mut rest = json;
    while let Some((before, after)) = rest.split_once('\\') {
        let is_half = after.starts_with("ud");
        let (escaped, after) = after.split_at(if is_half { 5 } else { 1 });
        mended.extend([before, "\\", if is_half { "ufffd" } else { escaped }]);
        rest = after;
    }
    mended + rest
}

fn shown(value: &Value<'_>) -> String {
    let ctx = value.ctx();
    let as_json = || ctx.json_stringify(value).ok()??.to_string().ok();
    let json = (value.is_object() && !value.is_error()).then(as_json).flatten();
    let text = json.or_else(|| Coerced::<String>::from_js(ctx, value.clone()).ok().map(|text| text.0));
    // Either attempt may have thrown.
    ctx.catch();
    text.unwrap_or_else(|| value.type_name().to_owned())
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

fn describe(ctx: &Ctx<'_>, error: &rquickjs::Error, job: &Job) -> Reply {
    let thrown = ctx.catch();
    let stack = thrown.as_exception().and_then(Exception::stack).unwrap_or_default();
    let message = match error {
        rquickjs::Error::Exception => print::excerpt(&shown(&thrown), 4000),
        rquickjs::Error::WouldBlock => "the code returned a promise that never settles".into(),
        other => other.to_string(),
    };
    if thrown.is_error() && message.ends_with("Maximum call stack size exceeded") {
        return exceeded("max_stack_bytes", "the code recursed too deeply".into());
    }
    let number = |frame: &str| frame.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok();
    let frames = stack.split(&format!("{FILE}:")).skip(1).filter_map(number).take(10).collect::<Vec<_>>();
    // What is wrapped round the code adds a line, where a missing brace is noticed.
    let lines = frames.into_iter().map(|line| line.min(job.code.lines().count())).collect();
    let from_node = ["require", "Buffer", "Intl", "URL", "TextEncoder", "setTimeout", "fetch"];
    let hint = from_node.iter().any(|name| message.contains(&format!("{name} is not defined")));
    let hint = hint.then(|| "this is ECMAScript alone, not Node.js; for libraries, use Python".to_owned());
    Reply::Threw { message, lines, hint }
}
