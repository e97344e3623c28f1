//! Jinja templates, made to behave as Jinja2 does on Python.

mod arguments;
mod editable;
mod edits;
mod filters;
mod format;
mod methods;
mod nesting;
mod repr;
mod rewrite;
#[cfg(test)]
mod tests;
mod tokens;
mod unknown;
mod values;

use std::collections::BTreeSet;
use std::io;
use std::sync::{Arc, LazyLock};

use leat_core::effect::Failure;
use leat_core::jinja::{Compiled, Jinja, UnknownName};
use leat_core::limits::{self, Limits};
use leat_core::source::Span;
use leat_core::value::Map;
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State};

use self::values::Dict;

type JinjaValue = minijinja::Value;

const NAME: &str = "template";

/// The deepest nesting that is followed in a template's values, which may contain themselves.
const MAX_DEPTH: usize = 200;

/// Compiles a template. This cannot fail: a template that does not parse reports its error when it is checked or
/// rendered.
pub fn compile(text: Arc<str>, span: Span, limits: &Limits) -> Jinja {
    let compiled = Arc::new(Template::new(text.clone(), limits));
    Jinja { text, span, compiled }
}

struct Template {
    text: Arc<str>,
    compiled: Result<Environment<'static>, Failure>,
    /// Whether it changes a list or a dict in place, and so needs its own copy of its variables.
    edits: bool,
    max_bytes: usize,
}

impl Template {
    fn new(text: Arc<str>, limits: &Limits) -> Template {
        static PLAIN: LazyLock<Environment<'static>> = LazyLock::new(environment);
        static EDITING: LazyLock<Environment<'static>> = LazyLock::new(|| editable::add_namespace(environment()));
        let source = text.replace("\r\n", "\n").replace('\r', "\n");
        let tags = tokens::tags(&source);
        let edits = rewrite::calls_an_editing_method(&tags);
        let rewritten = rewrite::rewrite(&source, &tags, edits);
        let mut env = if edits { EDITING.clone() } else { PLAIN.clone() };
        env.set_fuel(Some(limits.template_fuel));
        // If the rewritten text fails, compile the original, so that the error refers to what the author wrote.
        let added = match rewritten.map(|rewritten| env.add_template_owned(NAME, rewritten)) {
            Some(Ok(())) => Ok(()),
            _ => env.add_template_owned(NAME, source),
        };
        let compiled = added.map(|()| env).map_err(|error| failure(&error));
        Template { text, compiled, edits, max_bytes: limits.text_bytes }
    }
}

impl Compiled for Template {
    fn unknown_names(&self) -> Vec<UnknownName<'_>> {
        self.compiled.as_ref().map(|env| unknown::find(env, &self.text)).unwrap_or_default()
    }

    fn syntax_error(&self) -> Option<&Failure> {
        self.compiled.as_ref().err()
    }

    fn free_names(&self) -> BTreeSet<String> {
        let Ok(env) = &self.compiled else { return BTreeSet::new() };
        let names = env.get_template(NAME).map(|template| template.undeclared_variables(false)).unwrap_or_default();
        names.into_iter().filter(|name| !env.globals().any(|(global, _)| global == name)).collect()
    }

    fn render(&self, variables: &Arc<Map>) -> Result<String, Failure> {
        let env = self.compiled.as_ref().map_err(Failure::clone)?;
        let mut out = LimitedWriter { bytes: Vec::with_capacity(self.text.len() + 64), max: self.max_bytes };
        let context = if self.edits {
            editable::copy_of_map(variables)
        } else {
            JinjaValue::from_object(Dict(variables.clone()))
        };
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

struct LimitedWriter {
    bytes: Vec<u8>,
    max: usize,
}

impl io::Write for LimitedWriter {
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
    env.set_unknown_method_callback(methods::call);
    env.set_formatter(|out, state, value| match value.as_str() {
        _ if *state.auto_escape() != AutoEscape::None => Ok(write!(out, "{}", filters::escape(value))?),
        Some(text) => Ok(out.write_str(text)?),
        None => Ok(out.write_str(&repr::python_str(value))?),
    });
    filters::add(&mut env);
    rewrite::add_filters(&mut env);
    // Slices and sums of lists are lazy iterables here, so the two tests cannot be told apart.
    for name in ["iterable", "sequence"] {
        env.add_test(name, |value: &JinjaValue| {
            use ValueKind::{Iterable, Map, Seq, String, Undefined};
            matches!(value.kind(), Undefined | String | Seq | Map | Iterable)
        });
    }
    env
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

/// Called before allocating, so that fuel bounds memory too.
fn pay_for_bytes(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel(bytes as u64 / 64)
}
