//! The constants and functions, by their names in mathjs.

use std::f64::consts;

use leat_core::effect::Failure;
use leat_core::print;

use super::decimal::{self, clean};

#[derive(Clone, Copy)]
enum Function {
    One(fn(f64) -> f64),
    Two(fn(f64, f64) -> f64),
    OneOrTwo(fn(f64, Option<f64>) -> f64),
    /// Takes a number, and perhaps how many decimal places to keep.
    Rounding(fn(f64) -> f64),
    /// Takes one or more numbers.
    Many(fn(&[f64]) -> f64),
    /// Folds two or more whole numbers.
    Whole(fn(f64, f64) -> f64),
}

use Function::{Many, One, OneOrTwo, Rounding, Two, Whole};

const FUNCTIONS: &[(&str, Function)] = &[
    ("abs", One(f64::abs)),
    ("sign", One(|x| if x == 0.0 { 0.0 } else { x.signum() })),
    ("round", Rounding(f64::round)),
    ("floor", Rounding(f64::floor)),
    ("ceil", Rounding(f64::ceil)),
    ("fix", Rounding(f64::trunc)),
    ("mod", Two(decimal::modulo)),
    ("pow", Two(f64::powf)),
    ("square", One(|x| x * x)),
    ("cube", One(|x| x * x * x)),
    ("sqrt", One(f64::sqrt)),
    ("cbrt", One(f64::cbrt)),
    ("nthRoot", OneOrTwo(|x, degree| root(x, degree.unwrap_or(2.0)))),
    ("hypot", Many(|all| all.iter().copied().fold(0.0, f64::hypot))),
    ("exp", One(f64::exp)),
    ("expm1", One(f64::exp_m1)),
    ("log", OneOrTwo(|x, base| base.map_or(x.ln(), |base| if base > 0.0 { x.log(base) } else { f64::NAN }))),
    ("log2", One(f64::log2)),
    ("log10", One(f64::log10)),
    ("log1p", One(f64::ln_1p)),
    ("sin", One(sin)),
    ("cos", One(cos)),
    ("tan", One(|x| sin(x) / cos(x))),
    ("sec", One(|x| 1.0 / cos(x))),
    ("csc", One(|x| 1.0 / sin(x))),
    ("cot", One(|x| cos(x) / sin(x))),
    ("asin", One(f64::asin)),
    ("acos", One(f64::acos)),
    ("atan", One(f64::atan)),
    ("atan2", Two(f64::atan2)),
    ("sinh", One(f64::sinh)),
    ("cosh", One(f64::cosh)),
    ("tanh", One(f64::tanh)),
    ("asinh", One(f64::asinh)),
    ("acosh", One(f64::acosh)),
    ("atanh", One(f64::atanh)),
    ("factorial", One(factorial)),
    ("gamma", One(libm::tgamma)),
    ("combinations", Two(combinations)),
    ("permutations", OneOrTwo(|n, k| k.map_or(factorial(n), |k| combinations(n, k) * factorial(k)))),
    ("gcd", Whole(gcd)),
    ("lcm", Whole(|a, b| if a == 0.0 { 0.0 } else { (a / gcd(a, b) * b).abs() })),
    ("min", Many(|all| all.iter().copied().fold(f64::INFINITY, f64::min))),
    ("max", Many(|all| all.iter().copied().fold(f64::NEG_INFINITY, f64::max))),
    ("sum", Many(sum)),
    ("prod", Many(|all| all.iter().product())),
    ("mean", Many(mean)),
    ("median", Many(median)),
    ("variance", Many(variance)),
    ("std", Many(|all| variance(all).sqrt())),
];

pub fn constant(name: &str) -> Option<f64> {
    match name {
        "pi" | "PI" => Some(consts::PI),
        "e" | "E" => Some(consts::E),
        "tau" => Some(consts::TAU),
        "phi" => Some(f64::midpoint(1.0, 5f64.sqrt())),
        _ => None,
    }
}

pub fn apply(name: &str, arguments: &[f64]) -> Result<f64, Failure> {
    let Some((_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
        let names = FUNCTIONS.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
        let message = format!("`{}` is not a function", print::excerpt(name, 40));
        return Err(Failure::fatal(message).hint(format!("the functions are {names}")));
    };
    match (*function, arguments) {
        (One(function), &[x]) => Ok(function(x)),
        (Two(function), &[x, y]) => Ok(function(x, y)),
        (OneOrTwo(function), [x] | [x, _]) => Ok(function(*x, arguments.get(1).copied())),
        (Rounding(to_whole), &[x]) => Ok(decimal::round(x, 0, to_whole)),
        (Rounding(to_whole), &[x, places]) if is_whole(places) && (0.0..=15.0).contains(&places) => {
            Ok(decimal::round(x, places as i32, to_whole))
        }
        (Rounding(_), [_, places]) => Err(Failure::fatal(format!("`{name}` cannot keep {places} decimal places"))
            .hint("give a whole number from 0 to 15")),
        (Many(function), [_, ..]) => Ok(function(arguments)),
        (Whole(function), [first, rest @ ..]) if !rest.is_empty() => {
            if !arguments.iter().all(|&it| is_whole(clean(it))) {
                return Err(Failure::fatal(format!("`{name}` takes whole numbers")).hint("use `round` on them first"));
            }
            Ok(rest.iter().copied().map(clean).fold(clean(*first), function))
        }
        _ => {
            let expected = match function {
                One(_) => "one",
                Two(_) => "two",
                OneOrTwo(_) | Rounding(_) => "one or two",
                Many(_) => "one or more",
                Whole(_) => "two or more",
            };
            let message = format!("`{name}` does not take {}", print::count(arguments.len(), "argument"));
            Err(Failure::fatal(message).hint(format!("give it {expected}")))
        }
    }
}

pub fn factorial(n: f64) -> f64 {
    match clean(n) {
        ..0.0 => f64::NAN,
        n if is_whole(n) && n <= 170.0 => (2..=n as u32).map(f64::from).product(),
        n => libm::tgamma(n + 1.0),
    }
}

fn is_whole(x: f64) -> bool {
    x.fract() == 0.0
}

fn sin(angle: f64) -> f64 {
    zero_within_error(angle.sin(), angle)
}

fn cos(angle: f64) -> f64 {
    zero_within_error(angle.cos(), angle)
}

/// `pi` is not quite π, so `sin(pi)` is not quite 0.
fn zero_within_error(ratio: f64, angle: f64) -> f64 {
    if ratio.abs() < (angle.abs() * f64::EPSILON).min(1e-12) { 0.0 } else { ratio }
}

fn root(x: f64, degree: f64) -> f64 {
    match degree {
        0.0 => f64::NAN,
        _ if degree.abs() % 2.0 == 1.0 => x.abs().powf(degree.recip()).copysign(x),
        _ => x.powf(degree.recip()),
    }
}

fn combinations(n: f64, k: f64) -> f64 {
    if !(is_whole(n) && is_whole(k) && (0.0..=n).contains(&k)) {
        return f64::NAN;
    }
    // Each factor is at least 2, so this many reach infinity.
    let factors = k.min(n - k).min(f64::MAX_EXP.into());
    (1..=factors as u32).map(f64::from).fold(1.0, |ways, i| {
        // Cancelling first keeps every step exact for as long as the result can be.
        let common = gcd(ways, i);
        ways / common * ((n - factors + i) / (i / common))
    })
}

fn gcd(mut a: f64, mut b: f64) -> f64 {
    while b != 0.0 && a.is_finite() && b.is_finite() {
        (a, b) = (b, a % b);
    }
    if a.is_finite() { a.abs() } else { 1.0 }
}

fn sum(all: &[f64]) -> f64 {
    all.iter().copied().fold(0.0, decimal::add)
}

fn mean(all: &[f64]) -> f64 {
    sum(all) / all.len() as f64
}

fn median(all: &[f64]) -> f64 {
    let mut sorted = all.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[(all.len() - 1) / 2].midpoint(sorted[all.len() / 2])
}

/// Of a sample.
fn variance(all: &[f64]) -> f64 {
    let mean = mean(all);
    all.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (all.len() - 1).max(1) as f64
}
