//! Arithmetic on real numbers, written as for mathjs.

mod decimal;
mod functions;
mod grammar;

use leat_core::effect::Failure;
use leat_core::types::{Fields, Type, fields};
use leat_core::{Map, Value, map};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Context, Tool};

pub struct Calculator;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// Such as `(2 + 3) * 4 ^ 2`, `100 + 10%` or `round(sqrt(2), 3)`. No units, variables or thousands separators.
    #[schemars(length(min = 1, max = 10_000))]
    expression: String,
}

impl Tool for Calculator {
    const NAME: &str = "calculator";
    const DESCRIPTION: &str = "Evaluates an arithmetic expression, with + - * / ^ mod % !, pi, e and functions such \
        as sqrt, round, log, sin, max and mean. Angles are in radians.";
    type Input = Input;

    fn fields() -> Fields {
        fields([("expression", Type::String), ("result", Type::Number)])
    }

    async fn call(input: Input, _: &Context<'_>) -> Result<Map, Failure> {
        let result = decimal::clean(grammar::evaluate(&input.expression)?);
        let whole = result.fract() == 0.0 && result.abs() < i64::MAX as f64;
        let result = if whole { Value::from(result as i64) } else { Value::from(result) };
        Ok(map! { "expression" => input.expression, "result" => result })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::testing::Bench;

    #[tokio::test]
    async fn results() {
        let cases = "2 + 3 * 4 = 14; 10 - 4 - 3 = 3; 7 / 2 = 3.5; 2 ^ 3 ^ 2 = 512; -2 ^ 2 = -4; 2 ^ -2 = 0.25; \
            1.5e3 + .5 = 1500.5; 0x1F + 0b11 = 34; 2 * -3 = -6; -0 = 0; 10 ^ 30 = 1e30; 2 ^ 53 - 1 = 9007199254740991; \
            7 mod 3 = 1; -7 % 3 = 2; 7 % -3 = -2; 2 * 7 % 4 = 2; 0.3 mod 0.1 = 0; mod(-5.5, 2) = 0.5; \
            100 + 10% = 110; 100 - 10% = 90; 200 * 15% = 30; 8 / 50% = 16; 100 + (10%) = 100.1; 100 + 10% * 2 = 100.2; \
            200 - 10% + 5 = 185; 5! = 120; -3! = -6; 2 ^ 3! = 64; 3!! = 720; 20! = 2432902008176640000; \
            round(2.5!, 5) = 3.32335; 2 (3 + 4) = 14; (2)3 = 6; 8 / 2(2 + 2) = 16; pi / 2 pi = 0.5; 2e / e = 2; \
            0.1 + 0.2 = 0.3; 1.1 * 3 = 3.3; 100.1 - 100 = 0.1; 0.1 * 3 - 0.3 = 0; 1 / 3 = 0.333333333333333; \
            sin(pi / 6) = 0.5; sin(pi) = 0; tan(pi / 4) = 1; sin(1e-20) = 1e-20; \
            round(-2.5) = -3; round(1.005, 2) = 1.01; round(1e300, 15) = 1e300; floor(4.35 * 100) = 435; \
            ceil(0.1 * 3 * 10) = 3; floor(2.567, 2) = 2.56; fix(-2.7) = -2; log(e) = 1; log(1000, 10) = 3; \
            sqrt(144) + abs(-3) = 15; nthRoot(-8, 3) = -2; max(3, 9, 4) - min(2, 8) = 7; median(4, 1, 3, 2) = 2.5; \
            variance(2, 4, 6) = 4; gcd(12, -18) = 6; lcm(4, 6) = 12; combinations(52, 5) = 2598960; \
            permutations(5, 2) = 20; sign(0) = 0";
        let bench = Bench::new();
        for (expression, expected) in cases.split("; ").map(|case| case.split_once(" = ").unwrap()) {
            let outputs = bench.call("calculator", json!({ "expression": expression })).await;
            let result: serde_json::Value = expected.parse().unwrap();
            assert_eq!(outputs, Ok(json!({ "expression": expression, "result": result })));
        }
    }

    #[tokio::test]
    async fn errors_name_their_cause() {
        let bench = Bench::new();
        for (expression, cause) in [
            ("1,5", "unexpected `,` at character 2"),
            ("2 ** 3", "unexpected `*`"),
            ("2 3", "unexpected `3`"),
            ("1.2.3", "unexpected `.3`"),
            ("2 × 3", "unexpected `×`"),
            ("(1 + 2", "ends too soon"),
            ("price * 2", "`price` is not"),
            ("eval(1)", "`eval` is not"),
            ("sqrt(1, 2)", "does not take 2 arguments"),
            ("sqrt(-4)", "not a real number"),
            ("(-8) ^ (1 / 3)", "not a real number"),
            ("(-1)!", "not a real number"),
            ("1 / (1 / 0)", "division by zero"),
            ("7 mod 0", "division by zero"),
            ("1e18!", "infinite"),
            ("1e999", "infinite"),
            ("tan(pi / 2)", "infinite"),
            ("combinations(1e15, 1e14)", "infinite"),
            ("round(1, 0.5)", "decimal places"),
            ("gcd(1.5, 3)", "whole numbers"),
            (&"(".repeat(9000), "nested"),
            (&"-".repeat(9000), "nested"),
            (&"2^".repeat(4000), "nested"),
        ] {
            let failure = bench.call("calculator", json!({ "expression": expression })).await.unwrap_err();
            assert!(failure.message.contains(cause) && failure.hint.is_some(), "{expression}: {failure:?}");
        }
    }
}
