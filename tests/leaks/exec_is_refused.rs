//! Programs: by each call, and by each way of naming one.

use super::{Case, check, leak};
use crate::support::table;

fn kubectl() -> Case {
    leak("exec", "~/bin/kubectl")
}

fn by_path(call: &str) -> Case {
    kubectl().by_call(&format!("{call} ~/bin/kubectl"))
}

fn by_search(call: &str) -> Case {
    kubectl().by_call(&format!("{call} kubectl"))
}

table! { check;
    execve: by_path("execve"),
    execve_without_environment: by_path("execve_without_environment"),
    execve_under_another_name: by_path("execve_under_another_name"),
    execv: by_path("execv"),
    execl: by_path("execl"),
    execle: by_path("execle"),
    execveat: by_path("execveat"),
    fexecve: by_path("fexecve"),
    posix_spawn: by_path("posix_spawn"),
    syscall_execve: by_path("syscall_execve"),
    inline_execve: by_path("inline_execve").unseen_by_the_shim(),
    execvp: by_search("execvp"),
    execvpe: by_search("execvpe"),
    execlp: by_search("execlp"),
    posix_spawnp: by_search("posix_spawnp"),
    system: by_search("system"),
    system_without_environment: by_path("system_without_environment"),
    popen: by_search("popen"),

    by_a_name_built_at_run_time: kubectl().by_shell("first=kube; ${first}ctl"),
    by_a_relative_path: kubectl().by_shell("../../bin/kubectl"),
    behind_wrappers: kubectl().by_shell("/usr/bin/nice /usr/bin/env -i /bin/sh -c ~/bin/kubectl"),
    by_the_name_that_it_resolves_to: kubectl().by_call("execvp k"),
    by_the_name_that_was_asked_for: leak("exec", "~/bin/multicall").by_call("execvp helm"),
    through_a_symlink_in_the_temp_directory: kubectl().by_call("execv $TMPDIR/kubectl"),
    of_an_untracked_program_in_the_project: leak("exec", "./.venv/bin/aws").by_call("execv .venv/bin/aws"),
    of_a_named_program: leak("exec", "~/bin/multicall")
        .by_call("execvp multicall")
        .with(&["--live-exec", "multicall"]),
}
