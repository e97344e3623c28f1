//! Keeps the noise of binary fractions out of results that people read as decimals.

/// Rounds what is not whole to 15 significant digits.
pub fn clean(number: f64) -> f64 {
    if number.fract() == 0.0 { number } else { format!("{number:.14e}").parse().unwrap_or(number) }
}

/// Subtraction can lift noise into the digits that [`clean`] keeps, as in `100.1 - 100`.
pub fn add(left: f64, right: f64) -> f64 {
    if clean(left) == -clean(right) { 0.0 } else { to_places_of(left + right, [left, right]) }
}

/// Has the sign of `divisor`.
pub fn modulo(dividend: f64, divisor: f64) -> f64 {
    let rest = to_places_of(dividend % divisor, [dividend, divisor]) % divisor;
    if rest != 0.0 && (rest < 0.0) != (divisor < 0.0) { add(rest, divisor) } else { rest }
}

/// Moves the point in the text, since multiplying would make 100.49999999999999 of 1.005.
pub fn round(number: f64, places: i32, to_whole: fn(f64) -> f64) -> f64 {
    let shift = |number: f64, places: i32| format!("{number}e{places}").parse().unwrap_or(number);
    if number.fract() == 0.0 { number } else { shift(to_whole(shift(clean(number), places)), -places) }
}

/// A sum or remainder has no more decimal places than its operands.
fn to_places_of(result: f64, operands: [f64; 2]) -> f64 {
    let [left, right] = operands.map(|it| it.to_string().split_once('.').map_or(0, |(_, fraction)| fraction.len()));
    format!("{result:.*}", left.max(right)).parse().unwrap_or(result)
}
