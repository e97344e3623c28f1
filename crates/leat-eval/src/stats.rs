//! Intervals, and the paired test.

/// The chance of a false alarm that a comparison with a baseline may have.
pub const ALPHA: f64 = 0.05;

/// Of a 95% interval.
const Z: f64 = 1.96;

const SHUFFLES: usize = 20_000;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

/// The 95% interval of the mean: Wilson's for passes and failures, and Student's for other numbers.
pub fn interval(values: &[f64]) -> Option<[f64; 2]> {
    let n = values.len() as f64;
    let mean = mean(values);
    if values.iter().all(|value| *value == 0.0 || *value == 1.0) && n > 0.0 {
        let centre = (mean + Z * Z / (2.0 * n)) / (1.0 + Z * Z / n);
        let half = Z * (mean * (1.0 - mean) / n + Z * Z / (4.0 * n * n)).sqrt() / (1.0 + Z * Z / n);
        return Some([(centre - half).clamp(0.0, mean), (centre + half).clamp(mean, 1.0)]);
    }
    let t = match values.len() {
        0 | 1 => return None,
        2 => 12.71,
        3 => 4.30,
        4 => 3.18,
        _ => Z + 2.37 / (n - 1.0) + 3.5 / (n - 1.0).powi(2),
    };
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (n - 1.0);
    let half = t * (variance / n).sqrt();
    let is_a_share = values.iter().all(|value| (0.0..=1.0).contains(value));
    Some([mean - half, mean + half].map(|end| if is_a_share { end.clamp(0.0, 1.0) } else { end }))
}

/// The chance of a total as low as that of these changes, if each were as likely to have gone the other way.
pub fn p_value(changes: &[f64]) -> f64 {
    let changes: Vec<f64> = changes.iter().copied().filter(|change| *change != 0.0).collect();
    if changes.iter().all(|change| change.abs() == changes[0].abs()) {
        return at_most_heads(changes.iter().filter(|change| **change > 0.0).count(), changes.len());
    }
    // Seeded, so that the same rows always give the same verdict.
    let mut random = fastrand::Rng::with_seed(0);
    let total = changes.iter().sum::<f64>() + 1e-9;
    let mut flipped = || changes.iter().map(|change| if random.bool() { *change } else { -change }).sum::<f64>();
    let as_low = (0..SHUFFLES).filter(|_| flipped() <= total).count();
    (as_low + 1) as f64 / (SHUFFLES + 1) as f64
}

/// For a fair coin. Each term is built from logarithms, since the first is too small for a float.
fn at_most_heads(heads: usize, tosses: usize) -> f64 {
    let mut log_term = -(tosses as f64) * 2_f64.ln();
    let mut total = 0.0;
    for count in 0..=heads {
        total += log_term.exp();
        log_term += ((tosses - count) as f64 / (count + 1) as f64).ln();
    }
    total.min(1.0)
}

#[cfg(test)]
#[expect(clippy::print_stderr, reason = "the docs quote the rates")]
mod tests {
    use super::*;

    /// The share of 2,000 seeded evals of 100 rows in which the test raises an alarm.
    fn alarms(mut change: impl FnMut(&mut fastrand::Rng) -> f64) -> f64 {
        let mut random = fastrand::Rng::with_seed(7);
        let alarmed = (0..2000).filter(|_| p_value(&Vec::from_iter((0..100).map(|_| change(&mut random)))) <= ALPHA);
        alarmed.count() as f64 / 2000.0
    }

    fn passes(random: &mut fastrand::Rng, chance: f64) -> f64 {
        f64::from(random.f64() < chance)
    }

    #[test]
    fn equally_good_noisy_models_raise_few_false_alarms() {
        for chance in [0.5, 0.7, 0.9] {
            let rate = alarms(|random| passes(random, chance) - passes(random, chance));
            eprintln!("both at {chance}: {rate}");
            assert!(rate <= 0.05, "{rate} at {chance}");
        }
    }

    /// The two models' errors are independent, which is the hardest case for a paired test.
    #[test]
    fn a_fall_of_twenty_points_on_a_hundred_rows_is_caught() {
        for chance in [0.6, 0.8, 0.95] {
            let rate = alarms(|random| passes(random, chance - 0.2) - passes(random, chance));
            eprintln!("from {chance}: {rate}");
            assert!(rate >= 0.8, "{rate} from {chance}");
        }
    }

    #[test]
    fn small_cases_have_their_exact_chances() {
        let near = |changes: &[f64], expected: f64| assert!((p_value(changes) - expected).abs() < 0.01, "{changes:?}");
        near(&[], 1.0);
        near(&[-1.0, 0.0, -1.0, -1.0, -1.0, -1.0], 1.0 / 32.0);
        near(&[-1.0, -1.0, 1.0], 0.5);
        near(&[-0.5, -0.3, 0.1], 2.0 / 8.0);
        near(&[[-1.0, 1.0]; 5000].concat(), 0.504);
    }

    #[test]
    fn intervals_are_those_of_the_textbooks() {
        let rounded = |values: &[f64]| interval(values).map(|ends| ends.map(|end| (end * 100.0).round() / 100.0));
        assert_eq!(rounded(&[&[1.0; 8][..], &[0.0; 2]].concat()), Some([0.49, 0.94]));
        assert_eq!(rounded(&[1.0; 10]), Some([0.72, 1.0]));
        assert_eq!(rounded(&[2.0, 3.0, 4.0, 5.0, 6.0]), Some([2.04, 5.96]));
        assert_eq!(rounded(&[2.0]), None);
    }
}
