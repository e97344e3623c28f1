//! Jinja templates, made to behave as Jinja2 does on Python.

mod arguments;
mod editable;
mod edits;
mod filters;
mod format;
mod lenient;
mod meter;
mod methods;
mod namespace;
mod nesting;
mod ordering;
mod output;
mod panics;
pub mod reads;
mod repr;
mod rewrite;
mod stack;
#[cfg(test)]
mod tests;
mod tokens;
mod unknown;
mod values;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use leat_core::effect::Failure;
use leat_core::formula::Piece;
use leat_core::jinja::{Compiled, Jinja, UnknownName};
use leat_core::limits::{self, Limits};
use leat_core::source::Span;
use leat_core::value::Map;
use leat_core::{background, size};
use minijinja::value::ValueKind;
use minijinja::{AutoEscape, Environment, Error, ErrorKind, State};

pub use self::lenient::number_in;
use self::output::{Output, Wanted};
pub use self::panics::silence_contained_panics;
use self::stack::Stack;
pub use self::unknown::{FILTERS, TESTS};
use self::values::Dict;

type JinjaValue = minijinja::Value;

const NAME: &str = "template";

/// The deepest nesting of a value that a template keeps or prints.
const MAX_DEPTH: usize = 200;

/// What a template may spend on the caller's thread, which is about a millisecond. One that needs more starts again on
/// a thread of its own.
const QUICK_FUEL: u64 = 20_000;

/// Compiles a template. This cannot fail: a template that does not parse reports its error when it is checked or
/// rendered.
pub fn compile(text: Arc<str>, span: Span, limits: &Limits) -> Jinja {
    compile_as(Dialect::Jinja2, text, span, limits)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Jinja2,
    /// For what reads a flow's references, where a path that finds nothing is null. Reading into null gives null, and
    /// `default` replaces it.
    References,
    /// The same, for a single `{{ }}`.
    Expression,
    /// The same, where a text is read as the kind of value that it is compared with.
    Score,
}

pub fn compile_as(dialect: Dialect, text: Arc<str>, span: Span, limits: &Limits) -> Jinja {
    let compiled = Arc::new(Template::new(dialect, text.clone(), limits));
    Jinja { text, span, compiled }
}

struct Template {
    dialect: Dialect,
    text: Arc<str>,
    compiled: Result<Environment<'static>, Failure>,
    /// Whether it changes a list or a dict in place, and so needs its own copy of its variables.
    edits: bool,
    /// What it needs beyond the caller's own stack.
    extra_stack_bytes: Option<usize>,
    fuel: u64,
    max_bytes: usize,
}

impl Template {
    fn new(dialect: Dialect, text: Arc<str>, limits: &Limits) -> Template {
        let source = text.replace("\r\n", "\n").replace('\r', "\n");
        let ordered = ordering::rewrite(&source, &tokens::tags(&source), dialect == Dialect::Score);
        let tags = tokens::tags(ordered.as_ref().unwrap_or(&source));
        let edits = rewrite::calls_an_editing_method(&tags);
        let stack = Stack::of(&tags);
        let extra_stack_bytes = stack.as_ref().ok().and_then(|stack| stack.extra_bytes);
        let fuel = limits.template_fuel;
        let parse = |max_scopes| {
            static BLANK: LazyLock<Environment<'static>> = LazyLock::new(environment);
            static FOR_REFERENCES: LazyLock<Environment<'static>> = LazyLock::new(environment_for_references);
            let mut env = if dialect == Dialect::Jinja2 { BLANK.clone() } else { FOR_REFERENCES.clone() };
            if dialect == Dialect::Score {
                lenient::add(&mut env);
            }
            env.set_fuel(Some(fuel.min(QUICK_FUEL)));
            env.set_recursion_limit(max_scopes);
            // If the rewritten text fails, compile the original, so that the error refers to what the author wrote.
            let rewritten = rewrite::rewrite(ordered.as_ref().unwrap_or(&source), &tags, edits).or(ordered.clone());
            let added = match rewritten.map(|it| env.add_template_owned(NAME, it)) {
                Some(Ok(())) => Ok(()),
                _ => env.add_template_owned(NAME, source.clone()),
            };
            added.map(|()| env).map_err(|error| failure(&error))
        };
        let compiled = stack.and_then(|stack| with_stack(extra_stack_bytes, || parse(stack.max_scopes))?);
        Template { dialect, text, compiled, edits, extra_stack_bytes, fuel, max_bytes: limits.text_bytes }
    }

    fn render_in(&self, env: &Environment<'static>, variables: &Arc<Map>, wanted: Wanted) -> Result<Output, Error> {
        let mut out = Output::new(wanted, self.max_bytes);
        let context = if self.edits {
            editable::copy_of_map(variables)
        } else {
            JinjaValue::from_object(Dict(variables.clone()))
        };
        let render = || env.get_template(NAME)?.render_captured_to(context, &mut out).map(drop);
        meter::within(env.fuel().unwrap_or(u64::MAX), render).unwrap_or_else(|| Err(ErrorKind::OutOfFuel.into()))?;
        Ok(out)
    }

    fn run(&self, variables: &Arc<Map>, wanted: Wanted) -> Result<Output, Failure> {
        let env = self.compiled.as_ref().map_err(Failure::clone)?;
        if self.extra_stack_bytes.is_none() && !(self.edits && size::is_bulky_map(variables)) {
            match panics::contain(|| self.render_in(env, variables, wanted))? {
                Err(error) if is_out_of_fuel(&error) && self.fuel > QUICK_FUEL => {}
                rendered => return rendered.map_err(|error| self.explain(&error)),
            }
        }
        let mut env = env.clone();
        env.set_fuel(Some(self.fuel));
        let render = || self.render_in(&env, variables, wanted).map_err(|error| self.explain(&error));
        with_stack(self.extra_stack_bytes.or(Some(0)), render)?
    }

    fn explain(&self, error: &Error) -> Failure {
        if error.kind() != ErrorKind::WriteFailure {
            return failure(error);
        }
        let message = format!("the template's output is larger than {} bytes", self.max_bytes);
        Failure::fatal(message).hint(limits::raise("text_bytes"))
    }
}

/// Runs `work` here, or on a thread that has the stack for it. A panic becomes a failure.
fn with_stack<T: Send>(extra_bytes: Option<usize>, work: impl FnOnce() -> T + Send) -> Result<T, Failure> {
    let work = || panics::contain(work);
    let Some(bytes) = extra_bytes else { return work() };
    let no_thread = |error| Failure::fatal(format!("cannot start a thread for the template: {error}"));
    background::run_with_stack(bytes, work).map_err(no_thread)?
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
        let find = || env.get_template(NAME).map(|template| template.undeclared_variables(false)).unwrap_or_default();
        let names = with_stack(self.extra_stack_bytes, find).unwrap_or_default();
        names.into_iter().filter(|name| !env.globals().any(|(global, _)| global == name)).collect()
    }

    fn render(&self, variables: &Arc<Map>) -> Result<String, Failure> {
        self.run(variables, Wanted::Text).map(Output::into_text)
    }

    fn pieces(&self, variables: &Arc<Map>) -> Result<Vec<Piece>, Failure> {
        let wanted =
            if matches!(self.dialect, Dialect::Expression | Dialect::Score) { Wanted::Value } else { Wanted::Pieces };
        self.run(variables, wanted).map(Output::into_pieces)
    }
}

/// An error that a filter or a macro passes on may wrap it.
fn is_out_of_fuel(error: &Error) -> bool {
    let source = std::error::Error::source(error).and_then(|source| source.downcast_ref());
    error.kind() == ErrorKind::OutOfFuel || source.is_some_and(is_out_of_fuel)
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

fn environment() -> Environment<'static> {
    let mut env = Environment::new();
    env.set_debug(false);
    env.set_auto_escape_callback(|_| AutoEscape::None);
    env.set_unknown_method_callback(methods::call);
    env.set_formatter(output::format);
    filters::add(&mut env);
    namespace::add(&mut env);
    ordering::add(&mut env);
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

fn environment_for_references() -> Environment<'static> {
    let mut env = environment();
    env.set_undefined_behavior(minijinja::UndefinedBehavior::Chainable);
    let is_null = |value: &JinjaValue| value.is_none() || value.is_undefined();
    env.add_test("none", is_null);
    env.add_test("undefined", is_null);
    env.add_test("defined", move |value: &JinjaValue| !is_null(value));
    filters::add_for_references(&mut env);
    env
}

fn invalid(detail: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, detail.into())
}

/// Called before allocating, so that fuel bounds memory too.
fn pay_for_bytes(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel(bytes as u64 / 64)
}

fn pay_for_items(state: &State, items: usize) -> Result<(), Error> {
    state.consume_fuel(1 + items as u64 / 4)
}
