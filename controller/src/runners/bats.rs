//! bats, whose adapter is a file that bash reads as it starts.

use super::{Injection, Launch};

pub fn inject(launch: &Launch) -> Injection {
    let (ours, theirs) = (launch.adapter("bats/testfence.bash")?, launch.variable("BASH_ENV"));
    if theirs.is_some_and(|theirs| theirs == &*ours) {
        return Ok(Vec::new());
    }
    // The adapter goes on to read the user's own file.
    Ok(vec![("BASH_ENV", Some(ours.into())), ("TESTFENCE_BASH_ENV", theirs.map(Into::into))])
}
