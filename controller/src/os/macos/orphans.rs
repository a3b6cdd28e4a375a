//! Stands in for a subreaper. launchd adopts every orphan, so the run's own are told by what they
//! carry, and [`super::process`] presents them as this process's children.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use testfence_policy::patch::RUNS_VARIABLE;
use testfence_policy::wire::TABLE_FILE;

use super::processes::{Moment, all_processes, environment, has_mapped, unadopted};
use super::{RUN, Run};
use crate::os::{Pid, Process};
use crate::text;

const LAUNCHD: Pid = 1;

/// There is nothing to ask the kernel for.
pub fn adopt_orphans() -> std::io::Result<()> {
    Ok(())
}

/// Remembers its answers: the search is slow, and a later exec may hide what it found.
pub(super) fn is_ours(pid: Pid, process: &Process) -> bool {
    /// A process that is in the middle of its first exec shows nothing yet.
    const SETTLED: Duration = Duration::from_secs(2);
    static KNOWN: Mutex<BTreeMap<(Pid, Moment), bool>> = Mutex::new(BTreeMap::new());

    let Some(run) = RUN.get().filter(|run| process.parent == LAUNCHD && process.birth.is_after(run.began)) else {
        return false;
    };
    let known = KNOWN.lock().unwrap().get(&(pid, process.birth)).copied();
    known.unwrap_or_else(|| {
        let is_ours = carries(pid, run);
        if is_ours || process.birth.age() > SETTLED {
            KNOWN.lock().unwrap().insert((pid, process.birth), is_ours);
        }
        is_ours
    })
}

fn carries(pid: Pid, run: &Run) -> bool {
    let lists_the_run = |entry: &Vec<u8>| {
        let list = entry.strip_prefix(RUNS_VARIABLE.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
        list.is_some_and(|list| list.split(|&byte| byte == b':').any(|path| path == text::bytes(&run.directory)))
    };
    // A process that has written its title over its environment still has the table mapped.
    environment(pid).unwrap_or_default().iter().any(lists_the_run)
        || has_mapped(pid, &run.directory.join(TABLE_FILE)).unwrap_or(false)
}

/// Whether the run has processes that `wait` does not know of. A daemon that is forking into the
/// background can slip between the listing and the look at its parent, so this looks twice.
pub fn has_orphans() -> bool {
    // Where it can't tell, the controller stays.
    let may_be_ours = |pid| unadopted(pid).map_or(true, |found| found.is_some_and(|process| is_ours(pid, &process)));
    let look = || all_processes().map_or(true, |all| all.into_iter().any(may_be_ours));
    look() || look()
}
