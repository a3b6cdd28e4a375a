//! Isolation, cleanup, environment parity, tiers, the Redis key gate and ceilings.

mod ceilings;
mod cleanup;
mod homes;
mod parity;
mod redis_gate;
mod tiers;

use serde_json::Value;

use crate::support::Outcome;

/// The whole JSON report, for the fields that not every report has.
fn json(run: &Outcome) -> Value {
    serde_json::from_str(run.json.as_deref().unwrap_or_else(|| panic!("no report{run}"))).unwrap()
}

/// Each leak's test and target, sorted.
fn blamed(run: &Outcome) -> Vec<(String, String)> {
    let mut leaks: Vec<_> =
        run.report().leaks.into_iter().map(|leak| (leak.test.unwrap_or_default(), leak.target)).collect();
    leaks.sort();
    leaks
}

fn pairs(expected: &[(&str, &str)]) -> Vec<(String, String)> {
    expected.iter().map(|&(test, target)| (test.to_owned(), target.to_owned())).collect()
}
