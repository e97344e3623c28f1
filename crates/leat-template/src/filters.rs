//! The filters whose arguments or results differ between MiniJinja and Jinja2.

use leat_core::expr::View;
use leat_core::print::{self, JsonStyle};
use minijinja::value::{Kwargs, Rest, ValueOrKwargs};
use minijinja::{Environment, Error, State, filters as builtin};
use minijinja_contrib::filters as contrib;

use crate::arguments::{self, bind};
use crate::repr::python_str;
use crate::values::{from_jinja, to_jinja};
use crate::{JinjaValue, format, methods, ordering, pay_for_bytes};

type Args = Rest<ValueOrKwargs>;

pub fn add(env: &mut Environment<'static>) {
    // Named one by one: a feature that another crate turns on must not bring in a clock or randomness.
    env.add_function("cycler", minijinja_contrib::globals::cycler);
    env.add_function("joiner", minijinja_contrib::globals::joiner);
    env.add_filter("filesizeformat", contrib::filesizeformat);
    env.add_filter("striptags", contrib::striptags);
    env.add_filter("wordcount", contrib::wordcount);

    macro_rules! with_parameters {
        ($module:ident::$filter:ident($($parameter:ident),*)) => {
            let filter = JinjaValue::from_function($module::$filter);
            env.add_filter(stringify!($filter), move |state: &mut State, value: JinjaValue, args: Args| {
                let bound = bind(&args.into_values(), [$(stringify!($parameter)),*])?;
                if matches!(stringify!($filter), "sort" | "min" | "max") {
                    let attribute = bound.iter().find(|argument| argument.name == "attribute");
                    ordering::require_order(state, &value, attribute.and_then(|argument| argument.value()))?;
                }
                filter.call(state, &[value, arguments::as_keywords(&bound)])
            });
        };
    }
    with_parameters!(builtin::dictsort(case_sensitive, by, reverse));
    with_parameters!(builtin::join(d, attribute));
    with_parameters!(builtin::max(case_sensitive, attribute));
    with_parameters!(builtin::min(case_sensitive, attribute));
    with_parameters!(builtin::sort(reverse, case_sensitive, attribute));
    with_parameters!(builtin::sum(attribute, start));
    with_parameters!(builtin::unique(case_sensitive, attribute));
    with_parameters!(contrib::truncate(length, killwords, end, leeway));
    with_parameters!(contrib::wordwrap(width, break_long_words, wrapstring, break_on_hyphens));

    let groupby = JinjaValue::from_function(builtin::groupby);
    env.add_filter("groupby", move |state: &mut State, value: JinjaValue, args: Args| {
        let args = args.into_values();
        if let [attribute, default, _] = &bind(&args, ["attribute", "default", "case_sensitive"])?
            && default.value().is_none()
        {
            ordering::require_order(state, &value, attribute.value())?;
        }
        groupby.call(state, &[&[value], &args[..]].concat())
    });
    env.add_filter("batch", batch);
    env.add_filter("center", center);
    env.add_filter("d", default);
    env.add_filter("default", default);
    env.add_filter("e", escape);
    env.add_filter("escape", escape);
    env.add_filter("float", float);
    env.add_filter("forceescape", force_escape);
    env.add_filter("format", format);
    env.add_filter("indent", indent);
    env.add_filter("int", int);
    env.add_filter("replace", replace);
    env.add_filter("round", round);
    env.add_filter("slice", slice);
    env.add_filter("string", python_str);
    env.add_filter("tojson", tojson);
}

fn batch(state: &State, value: JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let [count, fill] = bind(&args.into_values(), ["linecount", "fill_with"])?;
    builtin::batch(state, value, count.required()?.clone().try_into()?, fill.value().cloned())
}

fn slice(state: &State, value: JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let [count, fill] = bind(&args.into_values(), ["slices", "fill_with"])?;
    builtin::slice(state, value, count.required()?.clone().try_into()?, fill.value().cloned())
}

fn center(state: &State, value: &JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let [width] = bind(&args.into_values(), ["width"])?;
    methods::pad(state, &python_str(state, value)?, "center", width.integer_or(80)?, " ")
}

/// Null is what is missing, as an undefined value is in Jinja2.
pub fn add_for_references(env: &mut Environment<'static>) {
    let undefined = |value: JinjaValue| if value.is_none() { JinjaValue::UNDEFINED } else { value };
    for name in ["d", "default"] {
        env.add_filter(name, move |value: JinjaValue, args: Args| default(undefined(value), args));
    }
    let of_text = [
        ("capitalize", JinjaValue::from_function(builtin::capitalize)),
        ("lower", JinjaValue::from_function(builtin::lower)),
        ("replace", JinjaValue::from_function(replace)),
        ("string", JinjaValue::from_function(python_str)),
        ("title", JinjaValue::from_function(builtin::title)),
        ("trim", JinjaValue::from_function(builtin::trim)),
        ("upper", JinjaValue::from_function(builtin::upper)),
    ];
    for (name, filter) in of_text {
        env.add_filter(name, move |state: &mut State, value: JinjaValue, args: Args| {
            let text = if value.is_none() { "".into() } else { value };
            filter.call(state, &[&[text], &args.into_values()[..]].concat())
        });
    }
    for (name, view) in View::FILTERS {
        env.add_filter(name, move |state: &State, value: JinjaValue| -> Result<JinjaValue, Error> {
            Ok(to_jinja(&view.of(from_jinja(state, &value, 0)?)))
        });
    }
}

fn default(value: JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let [default, boolean] = bind(&args.into_values(), ["default_value", "boolean"])?;
    let missing = value.is_undefined() || (boolean.flag() && !value.is_true());
    Ok(if missing { default.given.unwrap_or_else(|| "".into()) } else { value })
}

pub fn escape(state: &State, value: &JinjaValue) -> Result<JinjaValue, Error> {
    if value.is_safe() { Ok(value.clone()) } else { force_escape(state, value) }
}

fn force_escape(state: &State, value: &JinjaValue) -> Result<JinjaValue, Error> {
    let entities = [('&', "&amp;"), ('<', "&lt;"), ('>', "&gt;"), ('"', "&#34;"), ('\'', "&#39;")];
    let escaped = entities.iter().fold(python_str(state, value)?, |text, (c, entity)| text.replace(*c, entity));
    Ok(JinjaValue::from_safe_string(escaped))
}

fn format(state: &State, value: &JinjaValue, args: Args) -> Result<String, Error> {
    format::percent(state, &python_str(state, value)?, &args.into_values())
}

fn indent(state: &State, value: &JinjaValue, args: Args) -> Result<String, Error> {
    let [width, first, blank] = bind(&args.into_values(), ["width", "first", "blank"])?;
    let (unit, times) = match width.text() {
        Ok(prefix) => (prefix, 1),
        Err(_) => (" ", width.integer_or(4)?.max(0) as usize),
    };
    let mut out = String::new();
    for (index, line) in (python_str(state, value)? + "\n").lines().enumerate() {
        out.push_str(if index > 0 { "\n" } else { "" });
        if if index == 0 { first.flag() } else { blank.flag() || !line.is_empty() } {
            pay_for_bytes(state, unit.len() * times)?;
            out.push_str(&unit.repeat(times));
        }
        out.push_str(line);
    }
    Ok(out)
}

pub fn int(state: &State, value: &JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let [default, base] = bind(&args.into_values(), ["default", "base"])?;
    let base = base.value().cloned().map(u32::try_from).transpose()?;
    let default = default.given.unwrap_or(0.into());
    let value = numeric(value);
    if value.as_str().and_then(|text| text.parse::<f64>().ok()).is_some_and(f64::is_nan) {
        return Ok(default);
    }
    builtin::int(state, &value, Some(default), base, no_keywords())
}

pub fn float(state: &State, value: &JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let [default] = bind(&args.into_values(), ["default"])?;
    builtin::float(state, &numeric(value), Some(default.given.unwrap_or(0.0.into())), no_keywords())
}

/// Python reads a number with space around it.
fn numeric(value: &JinjaValue) -> JinjaValue {
    value.as_str().map_or_else(|| value.clone(), |text| text.trim().into())
}

fn replace(state: &State, value: &JinjaValue, args: Args) -> Result<String, Error> {
    let [old, new, count] = bind(&args.into_values(), ["old", "new", "count"])?;
    let text = python_str(state, value)?;
    let old = python_str(state, old.required()?)?;
    let new = python_str(state, new.required()?)?;
    let count = text.matches(&old).take(count.limit()?).count();
    pay_for_bytes(state, count.saturating_mul(new.len()))?;
    Ok(text.replacen(&old, &new, count))
}

fn round(value: JinjaValue, args: Args) -> Result<JinjaValue, Error> {
    let bound = bind(&args.into_values(), ["precision", "method"])?;
    let rounded = builtin::round(value, None, None, arguments::as_keywords(&bound).try_into()?)?;
    // Jinja2 ends these two with a division, so even an integer comes out as a float.
    Ok(if matches!(bound[1].text(), Ok("ceil" | "floor")) { f64::try_from(rounded)?.into() } else { rounded })
}

fn tojson(state: &State, value: &JinjaValue, indent: Option<u8>, options: Kwargs) -> Result<JinjaValue, Error> {
    let indent = indent.or(options.get("indent")?).map(usize::from);
    let ascii = options.get::<Option<bool>>("ensure_ascii")?.unwrap_or(true);
    options.assert_all_used()?;
    let json = print::json(&from_jinja(state, value, 0)?, JsonStyle { indent, jinja: true, ascii });
    Ok(JinjaValue::from_safe_string(json))
}

fn no_keywords() -> Kwargs {
    std::iter::empty::<(&str, JinjaValue)>().collect()
}
