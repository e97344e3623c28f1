//! Evaluates an expression as it is read. The rules go from the loosest binding to the tightest.

use std::sync::LazyLock;

use leat_core::effect::Failure;
use leat_core::print;
use regex::{Match, Regex};

use super::{decimal, functions};

const MAX_DEPTH: usize = 64;

static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    let number = r"0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?";
    Regex::new(&format!(r"{number}|[a-zA-Z_][a-zA-Z_0-9]*|\S")).expect("the pattern is valid")
});

pub fn evaluate(text: &str) -> Result<f64, Failure> {
    let mut reader = Reader { text, tokens: TOKEN.find_iter(text).collect(), next: 0, depth: 0 };
    let value = reader.sum()?;
    if reader.peek(0).is_empty() { Ok(value) } else { Err(reader.unexpected()) }
}

struct Reader<'a> {
    text: &'a str,
    tokens: Vec<Match<'a>>,
    next: usize,
    depth: usize,
}

#[derive(Clone, Copy)]
enum Term {
    Plain(f64),
    /// As a fraction. When it is added or subtracted, it is a share of what stands before it.
    Percentage(f64),
}

impl Term {
    fn value(self) -> f64 {
        let (Term::Plain(value) | Term::Percentage(value)) = self;
        value
    }
}

impl<'a> Reader<'a> {
    fn sum(&mut self) -> Result<f64, Failure> {
        let mut total = self.product()?.value();
        while let Some(operator) = self.take(&["+", "-"]) {
            let amount = match self.product()? {
                Term::Plain(amount) => amount,
                Term::Percentage(share) => total * share,
            };
            total = real(decimal::add(total, if operator == "-" { -amount } else { amount }), operator)?;
        }
        Ok(total)
    }

    fn product(&mut self) -> Result<Term, Failure> {
        let mut term = self.juxtaposition()?;
        while let Some(operator) = self.take(&["*", "/", "%", "mod"]) {
            term = Term::Plain(combine(term.value(), operator, self.juxtaposition()?.value())?);
        }
        Ok(term)
    }

    /// `2 pi` and `2 (3 + 4)`, but not `2 3`.
    fn juxtaposition(&mut self) -> Result<Term, Failure> {
        let mut term = self.fraction()?;
        while starts_factor(self.peek(0)) || (is_number(self.peek(0)) && !is_number(self.previous())) {
            term = Term::Plain(combine(term.value(), "*", self.fraction()?.value())?);
        }
        Ok(term)
    }

    /// `1 / 2 pi` is half of pi, although `pi / 2 pi` is a half.
    fn fraction(&mut self) -> Result<Term, Failure> {
        let start = usize::from(matches!(self.peek(0), "+" | "-"));
        let [numerator, operator, denominator, after] = [0, 1, 2, 3].map(|ahead| self.peek(start + ahead));
        if !(is_number(numerator) && operator == "/" && is_number(denominator) && starts_factor(after)) {
            return self.percentage();
        }
        let numerator = self.signed()?;
        self.next += 1;
        combine(numerator, "/", self.atom()?).map(Term::Plain)
    }

    fn percentage(&mut self) -> Result<Term, Failure> {
        let value = self.signed()?;
        if self.peek(0) != "%" || self.divisor_follows() {
            return Ok(Term::Plain(value));
        }
        self.next += 1;
        Ok(Term::Percentage(value / 100.0))
    }

    /// Only the spacing tells `7 % -3` from `10% - 3`.
    fn divisor_follows(&self) -> bool {
        let touches_next =
            |index: usize| self.tokens.get(index + 1).is_some_and(|it| it.start() == self.tokens[index].end());
        match self.peek(1) {
            "+" | "-" => !touches_next(self.next - 1) || touches_next(self.next + 1),
            token => is_number(token) || starts_factor(token),
        }
    }

    /// Every recursion passes through here.
    fn signed(&mut self) -> Result<f64, Failure> {
        if self.depth == MAX_DEPTH {
            return Err(Failure::fatal(format!("the expression is nested more than {MAX_DEPTH} deep"))
                .hint("work it out in parts"));
        }
        self.depth += 1;
        let value = match self.take(&["+", "-"]) {
            Some("-") => -self.signed()?,
            Some(_) => self.signed()?,
            None => self.power()?,
        };
        self.depth -= 1;
        Ok(value)
    }

    fn power(&mut self) -> Result<f64, Failure> {
        let mut base = self.atom()?;
        while self.take(&["!"]).is_some() {
            base = real(functions::factorial(base), "!")?;
        }
        if self.take(&["^"]).is_some() { real(base.powf(self.signed()?), "^") } else { Ok(base) }
    }

    fn atom(&mut self) -> Result<f64, Failure> {
        let token = self.peek(0);
        if !(token == "(" || is_number(token) || is_name(token)) {
            return Err(self.unexpected());
        }
        self.next += 1;
        if token == "(" {
            let value = self.sum()?;
            self.close().map(|()| value)
        } else if is_number(token) {
            real(number(token), token)
        } else if let Some(value) = functions::constant(token) {
            Ok(value)
        } else if self.take(&["("]).is_some() {
            real(functions::apply(token, &self.arguments()?)?, token)
        } else {
            Err(Failure::fatal(format!("`{}` is not a number or a constant", print::excerpt(token, 40)))
                .hint("there are no variables or units, and a function needs parentheses, as in `sqrt(2)`"))
        }
    }

    fn arguments(&mut self) -> Result<Vec<f64>, Failure> {
        let mut arguments = Vec::new();
        if self.peek(0) != ")" {
            arguments.push(self.sum()?);
            while self.take(&[","]).is_some() {
                arguments.push(self.sum()?);
            }
        }
        self.close().map(|()| arguments)
    }

    fn close(&mut self) -> Result<(), Failure> {
        self.take(&[")"]).map(drop).ok_or_else(|| self.unexpected())
    }

    /// Empty past the end.
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.next + ahead).map_or("", Match::as_str)
    }

    fn previous(&self) -> &'a str {
        self.tokens[self.next - 1].as_str()
    }

    fn take(&mut self, wanted: &[&str]) -> Option<&'a str> {
        let token = Some(self.peek(0)).filter(|token| wanted.contains(token))?;
        self.next += 1;
        Some(token)
    }

    fn unexpected(&self) -> Failure {
        let Some(token) = self.tokens.get(self.next) else {
            return Failure::fatal("the expression ends too soon").hint("a number or a `)` is missing");
        };
        let hint = match token.as_str() {
            "," => "write decimals with a point, and no thousands separators",
            "*" if self.text[..token.start()].ends_with('*') => "write a power with `^`",
            _ => "join numbers with + - * / ^ or mod, and pair every parenthesis",
        };
        let position = self.text[..token.start()].chars().count() + 1;
        let token = print::excerpt(token.as_str(), 40);
        Failure::fatal(format!("the expression has an unexpected `{token}` at character {position}")).hint(hint)
    }
}

fn is_number(token: &str) -> bool {
    token.trim_start_matches('.').starts_with(|first: char| first.is_ascii_digit())
}

fn is_name(token: &str) -> bool {
    token.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

fn starts_factor(token: &str) -> bool {
    token == "(" || (is_name(token) && token != "mod")
}

fn number(token: &str) -> f64 {
    let radix = match token.get(..2) {
        Some("0x") => 16,
        Some("0o") => 8,
        Some("0b") => 2,
        _ => return token.parse().unwrap_or(f64::NAN),
    };
    u128::from_str_radix(&token[2..], radix).map_or(f64::INFINITY, |whole| whole as f64)
}

fn combine(left: f64, operator: &str, right: f64) -> Result<f64, Failure> {
    let result = match operator {
        "*" => left * right,
        _ if right == 0.0 => return Err(Failure::fatal("division by zero").hint("check the divisor")),
        "/" => left / right,
        _ => decimal::modulo(left, right),
    };
    real(result, operator)
}

/// Checked at each step, since a later one could hide it: `1 / 1e999` would be 0.
fn real(value: f64, source: &str) -> Result<f64, Failure> {
    let (fault, hint) = match value {
        _ if value.is_finite() => return Ok(value),
        _ if value.is_nan() => ("not a real number", "check that it is defined for the numbers that it is given"),
        _ => ("infinite or too large", "every step must stay within about ±1.8e308"),
    };
    Err(Failure::fatal(format!("the result of `{}` is {fault}", print::excerpt(source, 40))).hint(hint))
}
