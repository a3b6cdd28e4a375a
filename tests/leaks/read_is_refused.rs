//! Reads under a root that `[read] live` names.

use super::{Case, check, leak};
use crate::support::table;

const CREDENTIALS: &str = "~/.aws/credentials";

fn read(target: &'static str) -> Case {
    leak("read", target).with(&["--live-read", "~/.aws"])
}

fn opens(call: &str) -> Case {
    read(CREDENTIALS).by_call(&format!("{call} {CREDENTIALS}"))
}

table! { check;
    open: opens("read_open"),
    open64: opens("read_open64"),
    open_2: opens("read_open_2"),
    fopen: opens("read_fopen"),
    freopen: opens("read_freopen"),
    syscall_openat: opens("read_syscall"),
    inline_openat: opens("read_inline").unseen_by_the_shim(),
    openat: read(CREDENTIALS).by_call("read_openat ~ .aws/credentials"),
    through_a_symlink: read(CREDENTIALS).by_call("read_open to-credentials"),
    opendir: read("~/.aws").by_call("opendir ~/.aws"),
    scandir: read("~/.aws").by_call("scandir ~/.aws"),
    by_a_shell_glob: read("~/.aws").by_shell("echo ~/.aws/*"),
    of_credentials_under_strict: opens("read_open").with(&["--strict"]),
}
