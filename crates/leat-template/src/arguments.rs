//! Arguments as Python takes them: each by position or by keyword.

use minijinja::value::Kwargs;
use minijinja::{Error, ErrorKind};

use crate::{JinjaValue, invalid};

/// One parameter of a call, and what was given for it.
pub struct Argument {
    pub name: &'static str,
    pub given: Option<JinjaValue>,
}

pub fn bind<const N: usize>(args: &[JinjaValue], names: [&'static str; N]) -> Result<[Argument; N], Error> {
    let (positional, keywords) = split(args);
    if positional.len() > N {
        return Err(ErrorKind::TooManyArguments.into());
    }
    let mut positional = positional.iter().cloned();
    let mut bound = names.map(|name| Argument { name, given: positional.next() });
    let Some(keywords) = keywords else { return Ok(bound) };
    for key in keywords.try_iter()? {
        let argument = bound.iter_mut().find(|argument| key.as_str() == Some(argument.name));
        let argument = argument.ok_or_else(|| invalid(format!("there is no argument `{key}`")))?;
        if argument.given.replace(keywords.get_item(&key)?).is_some() {
            return Err(invalid(format!("the argument `{key}` is given twice")));
        }
    }
    Ok(bound)
}

/// The positional arguments, and the map of the others.
pub fn split(args: &[JinjaValue]) -> (&[JinjaValue], Option<&JinjaValue>) {
    match args.split_last() {
        Some((last, rest)) if last.is_kwargs() => (rest, Some(last)),
        _ => (args, None),
    }
}

/// The arguments in the form that MiniJinja's own filters take.
pub fn as_keywords(arguments: &[Argument]) -> JinjaValue {
    let keywords = arguments.iter().filter_map(|argument| {
        let value = argument.value()?;
        let value = match argument.name {
            "attribute" => value.to_string().into(),
            "reverse" | "case_sensitive" | "killwords" | "binary" => value.is_true().into(),
            _ => value.clone(),
        };
        Some((argument.name, value))
    });
    keywords.collect::<Kwargs>().into()
}

impl Argument {
    /// `none` asks for the default.
    pub fn value(&self) -> Option<&JinjaValue> {
        self.given.as_ref().filter(|value| !value.is_none())
    }

    pub fn required(&self) -> Result<&JinjaValue, Error> {
        self.given.as_ref().ok_or_else(|| Error::new(ErrorKind::MissingArgument, format!("`{}`", self.name)))
    }

    pub fn flag(&self) -> bool {
        self.given.as_ref().is_some_and(JinjaValue::is_true)
    }

    pub fn text(&self) -> Result<&str, Error> {
        self.required()?.as_str().ok_or_else(|| invalid(format!("`{}` must be a string", self.name)))
    }

    pub fn integer(&self) -> Result<i64, Error> {
        self.required()?.as_i64().ok_or_else(|| invalid(format!("`{}` must be an integer", self.name)))
    }

    pub fn integer_or(&self, default: i64) -> Result<i64, Error> {
        self.value().map_or(Ok(default), |_| self.integer())
    }

    /// A count where none, or a negative one, means no limit.
    pub fn limit(&self) -> Result<usize, Error> {
        Ok(usize::try_from(self.integer_or(-1)?).unwrap_or(usize::MAX))
    }

    /// A bound of a slice, which counts from the end if it is negative.
    pub fn bound_or(&self, default: usize, length: usize) -> Result<usize, Error> {
        let index = self.integer_or(default as i64)?;
        Ok((if index < 0 { index + length as i64 } else { index }).clamp(0, length as i64) as usize)
    }
}
