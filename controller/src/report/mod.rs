//! What a run found, and the formats in which it is reported.

mod baseline;
mod causes;
mod changes;
mod commands;
pub mod debug_log;
mod destination;
mod formats;
mod github;
mod html;
mod json;
mod junit;
mod known_changes;
mod learning;
mod ledger;
mod mask;
mod merge;
mod options;
mod output;
mod positions;
mod sharing;
mod stacks;
mod suites;
mod terminal;
mod test_files;

use std::collections::HashMap;

pub use self::changes::Comparison;
pub use self::json::read;
pub use self::learning::Learning;
pub use self::ledger::{LeakStatus, Ledger};
pub use self::mask::{Secrets, is_secret_variable, url as mask_url};
pub use self::merge::merge;
pub use self::options::Options;
pub use self::output::Output;
pub use self::terminal::entry::with_database;
pub use self::terminal::{failure_message, say};
use crate::model::Leak;

/// Groups leaks by tier, suite and test, in the order in which each group first leaked. Leaks with no test are
/// grouped by why they have none.
fn by_test<'a>(leaks: impl IntoIterator<Item = &'a Leak>) -> Vec<Vec<&'a Leak>> {
    let (mut groups, mut positions) = (Vec::new(), HashMap::new());
    for leak in leaks {
        let position = *positions.entry((&leak.tier, &leak.suite, &leak.test, &leak.unnamed)).or_insert_with(|| {
            groups.push(Vec::new());
            groups.len() - 1
        });
        groups[position].push(leak);
    }
    groups
}
