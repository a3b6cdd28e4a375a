//! Stands in for a subreaper. launchd adopts every orphan, so the run's own are told by what they
//! carry, and [`super::process`] presents them as this process's children.

use testfence_policy::patch::RUNS_VARIABLE;
use testfence_policy::wire::TABLE_FILE;

use super::RUN;
use super::processes::{all_processes, environment, has_mapped, unadopted};
use crate::os::{Pid, Process};
use crate::text;

const LAUNCHD: Pid = 1;

/// There is nothing to ask the kernel for.
pub fn adopt_orphans() {}

pub(super) fn is_ours(pid: Pid, process: &Process) -> bool {
    let Some(run) = RUN.get().filter(|run| process.parent == LAUNCHD && process.birth.is_after(run.began)) else {
        return false;
    };
    let lists_the_run = |entry: &Vec<u8>| {
        let list = entry.strip_prefix(RUNS_VARIABLE.as_bytes()).and_then(|rest| rest.strip_prefix(b"="));
        list.is_some_and(|list| list.split(|&byte| byte == b':').any(|path| path == text::bytes(&run.directory)))
    };
    // A process that has written its title over its environment still has the table mapped.
    environment(pid).iter().any(lists_the_run) || has_mapped(pid, &run.directory.join(TABLE_FILE))
}

/// Whether the run has processes that `wait` does not know of. A daemon that is forking into the
/// background can slip between the listing and the look at its parent, so this looks twice.
pub fn has_orphans() -> bool {
    let look = || all_processes().into_iter().any(|pid| unadopted(pid).is_some_and(|process| is_ours(pid, &process)));
    look() || look()
}
