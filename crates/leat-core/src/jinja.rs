//! Jinja templates, made to behave as Jinja2 does on Python.

use std::collections::BTreeSet;
use std::fmt::Write as _;
use std::sync::{Arc, LazyLock};
use std::{fmt, io};

use minijinja::value::{Enumerator, Kwargs, Object, ObjectExt, ObjectRepr, ValueKind};
use minijinja::{AutoEscape, Environment, Error, ErrorKind};

use crate::effect::Failure;
use crate::limits::{self, Limits};
use crate::print::{self, JsonStyle};
use crate::source::Span;
use crate::value::{Map, Value};

type JinjaValue = minijinja::Value;

const NAME: &str = "template";

/// How deep a value that a template built may be printed. A template can make one that holds itself.
const MAX_DEPTH: usize = 200;

/// A template, compiled once. One that does not parse fails when it is rendered.
pub struct Jinja {
    pub text: Arc<str>,
    pub span: Span,
    compiled: Result<Environment<'static>, Failure>,
    max_bytes: usize,
}

impl Jinja {
    pub fn compile(text: Arc<str>, span: Span, limits: &Limits) -> Jinja {
        static BASE: LazyLock<Environment<'static>> = LazyLock::new(environment);
        let mut env = BASE.clone();
        env.set_fuel(Some(limits.template_fuel));
        let compiled = env.add_template_owned(NAME, text.to_string()).map(|()| env).map_err(|error| failure(&error));
        Jinja { text, span, compiled, max_bytes: limits.text_bytes }
    }

    pub fn syntax_error(&self) -> Option<&Failure> {
        self.compiled.as_ref().err()
    }

    /// The names that it reads without setting them.
    pub fn free_names(&self) -> BTreeSet<String> {
        let Ok(env) = &self.compiled else { return BTreeSet::new() };
        let names = env.get_template(NAME).map(|template| template.undeclared_variables(false)).unwrap_or_default();
        names.into_iter().filter(|name| !env.globals().any(|(global, _)| global == name)).collect()
    }

    pub fn render(&self, variables: &Arc<Map>) -> Result<String, Failure> {
        let env = self.compiled.as_ref().map_err(Failure::clone)?;
        let mut out = Capped { bytes: Vec::with_capacity(self.text.len() + 64), max: self.max_bytes };
        let context = JinjaValue::from_object(Dict(variables.clone()));
        match env.get_template(NAME).and_then(|template| template.render_captured_to(context, &mut out)) {
            Ok(_) => Ok(String::from_utf8(out.bytes).expect("templates write whole characters")),
            Err(error) if error.kind() == ErrorKind::WriteFailure => {
                let message = format!("the template's output is larger than {} bytes", self.max_bytes);
                Err(Failure::fatal(message).hint(limits::raise("text_bytes")))
            }
            Err(error) => Err(failure(&error)),
        }
    }
}

impl fmt::Debug for Jinja {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

fn failure(error: &Error) -> Failure {
    let failure = match (error.kind(), error.detail()) {
        (ErrorKind::OutOfFuel, _) => {
            Failure::fatal("the template ran out of fuel").hint(limits::raise("template_fuel"))
        }
        (ErrorKind::UndefinedError, _) => Failure::fatal("the template reads into a value that is undefined")
            .hint("check the names, or test for the value first with `is defined`"),
        (kind, Some(detail)) => Failure::fatal(format!("{kind}: {detail}")),
        (kind, None) => Failure::fatal(kind.to_string()),
    };
    Failure { lines: error.line().into_iter().collect(), ..failure }
}

struct Capped {
    bytes: Vec<u8>,
    max: usize,
}

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() + bytes.len() > self.max {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn environment() -> Environment<'static> {
    let mut env = Environment::new();
    env.set_debug(false);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    minijinja_contrib::add_to_environment(&mut env);
    env.set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
    env.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if *state.auto_escape() == AutoEscape::None => Ok(out.write_str(text)?),
        Some(_) => minijinja::escape_formatter(out, state, value),
        None => Ok(out.write_str(&python_str(value))?),
    });
    env.add_filter("string", |value: &JinjaValue| python_str(value));
    env.add_filter("tojson", tojson);
    env.add_filter("center", |text: &str, width: Option<u16>| format!("{text:^0$}", width.unwrap_or(80).into()));
    env
}

fn tojson(value: &JinjaValue, indent: Option<u8>, options: Kwargs) -> Result<JinjaValue, Error> {
    let indent = indent.or(options.get("indent")?).map(usize::from);
    let ascii = options.get::<Option<bool>>("ensure_ascii")?.unwrap_or(true);
    options.assert_all_used()?;
    let json = print::json(&from_jinja(value, 0)?, JsonStyle { indent, jinja: true, ascii });
    Ok(JinjaValue::from_safe_string(json))
}

/// Python's `str`.
fn python_str(value: &JinjaValue) -> String {
    let mut out = String::new();
    match value.as_str() {
        Some(text) => out.push_str(text),
        None => write_repr(&mut out, value, 0),
    }
    out
}

/// Python's `repr`.
fn write_repr(out: &mut String, value: &JinjaValue, depth: usize) {
    let (open, close) = match value.kind() {
        ValueKind::String => return write_quoted(out, value.as_str().unwrap_or_default()),
        ValueKind::Number if !value.is_integer() => {
            return out.push_str(&print::float(f64::try_from(value.clone()).unwrap_or(f64::NAN)));
        }
        _ if depth > MAX_DEPTH => return out.push_str("..."),
        ValueKind::Seq if value.is_tuple() => ("(", if value.len() == Some(1) { ",)" } else { ")" }),
        ValueKind::Seq | ValueKind::Iterable => ("[", "]"),
        ValueKind::Map => ("{", "}"),
        _ => return out.push_str(&value.to_string()),
    };
    out.push_str(open);
    for (index, item) in value.try_iter().into_iter().flatten().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        write_repr(out, &item, depth + 1);
        if value.kind() == ValueKind::Map {
            out.push_str(": ");
            write_repr(out, &value.get_item(&item).unwrap_or_default(), depth + 1);
        }
    }
    out.push_str(close);
}

fn write_quoted(out: &mut String, text: &str) {
    let quote = if text.contains('\'') && !text.contains('"') { '"' } else { '\'' };
    out.push(quote);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => out.extend(c.escape_default()),
            _ if c == quote => out.extend(['\\', c]),
            _ if c.is_control() || c == '\u{a0}' => drop(write!(out, "\\x{:02x}", c as u32)),
            _ => out.push(c),
        }
    }
    out.push(quote);
}

fn to_jinja(value: &Value) -> JinjaValue {
    match value {
        Value::Null => JinjaValue::from(()),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => whole.into(),
            (_, Some(whole)) => whole.into(),
            _ => number.as_f64().into(),
        },
        Value::String(text) => text.clone().into(),
        Value::Array(items) => JinjaValue::from_object(List(items.clone())),
        Value::Object(map) => JinjaValue::from_object(Dict(map.clone())),
    }
}

fn from_jinja(value: &JinjaValue, depth: usize) -> Result<Value, Error> {
    if depth > MAX_DEPTH {
        return Err(Error::new(ErrorKind::InvalidOperation, "the value nests too deeply for JSON"));
    }
    Ok(match value.kind() {
        ValueKind::Undefined | ValueKind::None => Value::Null,
        ValueKind::Bool => value.is_true().into(),
        ValueKind::Number if value.is_integer() => Value::parse_number(&value.to_string()).into(),
        ValueKind::Number => f64::try_from(value.clone())?.into(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter()?.map(|item| from_jinja(&item, depth + 1)).collect::<Result<_, _>>()?
        }
        ValueKind::Map => {
            let entry = |key: JinjaValue| Ok((key.to_string().into(), from_jinja(&value.get_item(&key)?, depth + 1)?));
            value.try_iter()?.map(entry).collect::<Result<Map, Error>>()?.into()
        }
        _ => value.to_string().into(),
    })
}

/// Containers are wrapped, not copied, so a template pays only for what it reads.
#[derive(Debug)]
struct List(Arc<Vec<Value>>);

#[derive(Debug)]
struct Dict(Arc<Map>);

impl Object for List {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.0.get(key.as_usize()?).map(to_jinja)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(self.0.len())
    }
}

impl Object for Dict {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.get_value_by_str(key.as_str()?)
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<JinjaValue> {
        self.0.get(key).map(to_jinja)
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        self.mapped_rev_enumerator(|dict| Box::new(dict.0.keys().map(|key| key.clone().into())))
    }
}
