//! Dates and times, by the rules of Day.js.

mod arithmetic;
mod format;
mod parse;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use leat_core::effect::Failure;
use leat_core::types::{Fields, Type, fields};
use leat_core::{Map, Value, map, print};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::arithmetic::Unit;
use crate::{Context, Tool};

pub struct Datetime;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Input {
    /// `now` gives the present, `format` rewrites `date`, `add` moves it, and `diff` gives `targetDate` minus `date`.
    #[serde(default)]
    operation: Operation,
    /// Day.js tokens, such as `dddd, MMMM D, YYYY h:mm A`. Text in square brackets is kept as it is.
    #[serde(default = "default_format")]
    #[schemars(length(max = 1000))]
    format: String,
    /// Such as `2024-03-05`, `2024-03-05 15:07` or `2024-03-05T15:07:09+08:00`. The present, if left out.
    date: Option<String>,
    /// Required by `diff`, and written like `date`.
    target_date: Option<String>,
    /// Required by `add`: how many of `unit`. Negative goes back.
    // JSON Schema takes 2.0 for an integer, and serde does not.
    #[schemars(with = "Option<i64>")]
    amount: Option<f64>,
    /// For `add` and `diff`.
    #[serde(default)]
    unit: Unit,
    /// An IANA name such as `Asia/Shanghai`, in which dates are read and written.
    timezone: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Operation {
    #[default]
    Now,
    Format,
    Diff,
    Add,
}

fn default_format() -> String {
    "YYYY-MM-DD HH:mm:ss".into()
}

impl Tool for Datetime {
    const NAME: &str = "datetime";
    const DESCRIPTION: &str = "Gives the current date and time, formats a date, adds time to a date, or measures the \
        time between two dates, in any time zone.";
    type Input = Input;

    fn fields() -> Fields {
        let difference = ["days", "hours", "minutes", "milliseconds"].map(|name| (name, Type::Number));
        fields([
            ("operation", Type::String),
            ("formatted", Type::String),
            ("timestamp", Type::Number),
            ("iso", Type::String),
            // Text from `add`, and a number from `diff`.
            ("result", Type::Any),
            ("difference", Type::record(difference)),
        ])
    }

    fn check(inputs: &Map) -> Result<(), String> {
        match inputs.get("operation").and_then(Value::as_str) {
            Some("add") if !inputs.contains_key("amount") => Err("`add` needs an `amount`".into()),
            Some("diff") if !inputs.contains_key("targetDate") => Err("`diff` needs a `targetDate`".into()),
            _ => Ok(()),
        }
    }

    async fn call(input: Input, context: &Context<'_>) -> Result<Map, Failure> {
        let zone = time_zone(input.timezone.as_deref().or(context.timezone))?;
        let date = match (input.operation, &input.date) {
            (Operation::Now, _) | (_, None) => Timestamp::now().to_zoned_datetime(zone.clone()),
            (_, Some(text)) => parse::date("date", text, &zone)?,
        };
        let mut outputs = map! { "operation" => Value::of(&input.operation) };
        match input.operation {
            Operation::Now | Operation::Format => outputs.extend(describe(&date, &input.format)),
            Operation::Add => {
                let amount = input.amount.unwrap_or_default();
                outputs.extend(describe(&arithmetic::add(&date, amount as i64, input.unit)?, &input.format));
                outputs.insert("result".into(), outputs["formatted"].clone());
            }
            Operation::Diff => {
                let target = parse::date("targetDate", &input.target_date.unwrap_or_default(), &zone)?;
                let count = |unit| arithmetic::diff(&date, &target, unit);
                let difference = json!({
                    "days": count(Unit::Day),
                    "hours": count(Unit::Hour),
                    "minutes": count(Unit::Minute),
                    "milliseconds": target.timestamp().as_millisecond() - date.timestamp().as_millisecond(),
                });
                outputs.extend(map! { "result" => count(input.unit), "difference" => difference });
            }
        }
        Ok(outputs)
    }
}

fn time_zone(name: Option<&str>) -> Result<TimeZone, Failure> {
    let Some(name) = name else { return Ok(TimeZone::UTC) };
    TimeZone::get(name.trim()).ok().filter(|zone| !zone.is_unknown()).ok_or_else(|| {
        Failure::fatal(format!("`{}` is not a known time zone", print::excerpt(name, 60)))
            .hint("use an IANA name such as `Europe/Paris`; the system's tzdata package must be installed")
    })
}

fn describe(date: &ZonedDateTime, pattern: &str) -> Map {
    map! {
        "formatted" => format::date(date, pattern),
        "timestamp" => date.timestamp().as_millisecond(),
        "iso" => format!("{:.3}", date.timestamp()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Bench;

    /// Clocks there went forward on 2024-03-10.
    fn new_york() -> Bench {
        Bench::new().timezone("America/New_York")
    }

    #[tokio::test]
    async fn tokens() {
        let inputs = json!({
            "operation": "format",
            "date": "2024-03-05 15:07:09.045",
            "format": "YY YYYY M MM MMM MMMM D DD d dd ddd dddd H HH h hh m mm s ss SSS A a Z ZZ [at D] Do Q X YYY S [] 年",
            "timezone": "America/St_Johns",
        });
        let formatted = "24 2024 3 03 Mar March 5 05 2 Tu Tue Tuesday 15 15 3 03 7 07 9 09 045 PM pm -03:30 -0330 \
            at D 5o Q X 24Y S [] 年";
        let expected = json!({
            "operation": "format",
            "formatted": formatted,
            "timestamp": 1709663829045u64,
            "iso": "2024-03-05T18:37:09.045Z",
        });
        assert_eq!(new_york().call("datetime", inputs).await, Ok(expected));
    }

    #[tokio::test]
    async fn forms_of_a_date() {
        for (date, iso) in [
            (json!("2024/3/5 7:08"), "2024-03-05T12:08:00.000Z"),
            (json!(20240105), "2024-01-05T05:00:00.000Z"),
            (json!("2024-07"), "2024-07-01T04:00:00.000Z"),
            (json!("2024-03-20T10:00:00.5+08:00"), "2024-03-20T02:00:00.500Z"),
            (json!("20240320T100000-0330"), "2024-03-20T13:30:00.000Z"),
            (json!("1969-12-31T23:59:59.123999Z"), "1969-12-31T23:59:59.123Z"),
            (json!("2024-03-10 02:30"), "2024-03-10T07:30:00.000Z"),
        ] {
            let outputs = new_york().call("datetime", json!({ "operation": "format", "date": date })).await;
            assert_eq!(outputs.unwrap()["iso"], iso, "{date}");
        }
    }

    #[tokio::test]
    async fn now_is_the_default() {
        let before = Timestamp::now().as_millisecond();
        let outputs = Bench::new().call("datetime", json!({ "format": "Z" })).await.unwrap();
        assert!((before..=Timestamp::now().as_millisecond()).contains(&outputs["timestamp"].as_i64().unwrap()));
        assert_eq!(outputs["formatted"], "+00:00");
    }

    #[tokio::test]
    async fn add() {
        for (date, amount, unit, result) in [
            ("2024-01-31", "1", "month", "2024-02-29 00:00:00"),
            ("2024-01-31", "2.0", "month", "2024-03-31 00:00:00"),
            ("2024-02-29 08:30", "-1", "year", "2023-02-28 08:30:00"),
            ("2024-03-09 12:00", "1", "day", "2024-03-10 12:00:00"),
            ("2024-03-09 12:00", "24", "hour", "2024-03-10 13:00:00"),
            ("2024-12-31 23:30", "90", "minute", "2025-01-01 01:00:00"),
            ("2024-01-01", "-1", "second", "2023-12-31 23:59:59"),
        ] {
            let inputs = json!({ "operation": "add", "date": date, "amount": amount, "unit": unit });
            assert_eq!(new_york().call("datetime", inputs).await.unwrap()["result"], result);
        }
    }

    #[tokio::test]
    async fn diff() {
        for (date, target, unit, result) in [
            ("2024-01-03", "2024-01-01 12:00", "day", -1),
            ("2024-01-31", "2024-02-29", "month", 1),
            ("2024-02-29", "2024-01-31", "month", -1),
            ("2024-01-15", "2024-02-14", "month", 0),
            ("2024-01-15 12:00", "2024-03-15 11:00", "month", 1),
            ("2020-02-29", "2021-02-28", "year", 1),
            ("2024-06-01", "2022-06-02", "year", -1),
            ("2024-01-01 00:00:01.5", "2024-01-01", "second", -1),
        ] {
            let inputs = json!({ "operation": "diff", "date": date, "targetDate": target, "unit": unit });
            assert_eq!(new_york().call("datetime", inputs).await.unwrap()["result"], result, "{date} to {target}");
        }
        let short_day = json!({ "operation": "diff", "date": "2024-03-10", "targetDate": "2024-03-11" });
        let difference = json!({ "days": 1, "hours": 23, "minutes": 1380, "milliseconds": 82_800_000 });
        assert_eq!(new_york().call("datetime", short_day).await.unwrap()["difference"], difference);
    }

    #[tokio::test]
    async fn errors_name_their_cause() {
        for (inputs, cause) in [
            (json!({ "operation": "format", "date": "2024-02-30" }), "does not exist"),
            (json!({ "operation": "format", "date": "2024-02-03 25:00" }), "does not exist"),
            (json!({ "operation": "format", "date": 1710928800000u64 }), "is not a date"),
            (json!({ "operation": "diff", "targetDate": "soon" }), "`targetDate` is not a date"),
            (json!({ "operation": "diff" }), "needs a `targetDate`"),
            (json!({ "operation": "add" }), "needs an `amount`"),
            (json!({ "operation": "add", "amount": 1.5 }), "integer"),
            (json!({ "operation": "add", "amount": i64::MIN }), "out of range"),
            (json!({ "timezone": "Mars/Olympus" }), "time zone"),
        ] {
            let failure = Bench::new().call("datetime", inputs).await.unwrap_err();
            assert!(failure.message.contains(cause), "{failure:?}");
        }
    }
}
