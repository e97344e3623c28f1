//! ISO 8601, and the looser forms of it that Day.js reads.

use std::sync::LazyLock;

use jiff::ZonedDateTime;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};
use leat_core::effect::Failure;
use leat_core::print;
use regex::{Captures, Regex};

/// A time needs a `T` or a space before it, so that a count of milliseconds is never taken for a date.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xi-u) ^
        (?<year>\d{4}) (?: [-/]? (?<month>\d\d?) (?: [-/]? (?<day>\d\d?)
        (?: (?:T|\s+) (?<hour>\d\d?) (?: :? (?<minute>\d\d?) (?: :? (?<second>\d\d?) (?: [.,:] (?<fraction>\d+) )? )? )?
            \s* (?<offset> Z | UTC | (?<sign>[-+]) (?<hours>\d\d) (?: :? (?<minutes>[0-5]\d) )? )?
        )? )? )? $";
    Regex::new(pattern).expect("the pattern is valid")
});

/// `input` is the name that messages give to `text`.
pub fn date(input: &str, text: &str, zone: &TimeZone) -> Result<ZonedDateTime, Failure> {
    let shown = print::excerpt(text, 60);
    let parts = DATE.captures(text.trim()).ok_or_else(|| {
        Failure::fatal(format!("`{input}` is not a date: \"{shown}\""))
            .hint("write it like 2024-03-05, 2024-03-05 15:07 or 2024-03-05T15:07:09+08:00")
    })?;
    assemble(&parts, zone).map_err(|error| {
        Failure::fatal(format!("`{input}` is \"{shown}\", which does not exist: {error}"))
            .hint("the order is year, month, day, and hours go from 0 to 23")
    })
}

fn assemble(parts: &Captures<'_>, zone: &TimeZone) -> Result<ZonedDateTime, jiff::Error> {
    let part = |name| parts.name(name).map_or("", |it| it.as_str());
    let small = |name, absent: i8| part(name).parse().unwrap_or(absent);
    let milliseconds: i32 = format!("{:0<3.3}", part("fraction")).parse().unwrap_or_default();
    let civil = DateTime::new(
        part("year").parse().unwrap_or_default(),
        small("month", 1),
        small("day", 1),
        small("hour", 0),
        small("minute", 0),
        small("second", 0),
        milliseconds * 1_000_000,
    )?;
    let instant = if part("offset").is_empty() {
        zone.to_timestamp(civil)?
    } else {
        let seconds = i32::from(small("hours", 0)) * 3600 + i32::from(small("minutes", 0)) * 60;
        Offset::from_seconds(if part("sign") == "-" { -seconds } else { seconds })?.to_timestamp(civil)?
    };
    Ok(instant.to_zoned_datetime(zone.clone()))
}
