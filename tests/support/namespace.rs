//! Runs a test where it can't reach the network, or any process but its own.

use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, thread};

use rustix::process::geteuid;

use super::{fixture, repository, tool};

const INSIDE: &str = "E2E_IN_NAMESPACES";

/// Runs the calling test again in new network, PID and mount namespaces, where it runs `body` as
/// root and as process 1. Only loopback is up, `/var/tmp` and `/dev/shm` are the test's own, and
/// every process ends with the test.
#[track_caller]
pub fn in_namespaces(body: impl FnOnce()) {
    enter(&["--map-root-user"], body);
}

/// As [`in_namespaces`], and [`super::AS_NOBODY`] works. For a developer who is not root, that takes
/// a range in `/etc/subuid`, which Debian gives to each user.
#[track_caller]
pub fn with_two_users(body: impl FnOnce()) {
    enter(&["--map-root-user", "--map-auto"], body);
}

/// As [`in_namespaces`], and `/tmp` is the test's own too.
#[track_caller]
pub fn with_own_tmp(body: impl FnOnce()) {
    in_namespaces(|| {
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap();
        let hidden = Command::new(fixture("hide-tmp")).arg(repository("")).arg(target).status().unwrap();
        assert!(hidden.success(), "can't hide /tmp");
        body();
    });
}

#[track_caller]
fn enter(user_mapping: &[&str], body: impl FnOnce()) {
    if env::var_os(INSIDE).is_some() {
        return body();
    }
    let test = thread::current().name().expect("a test's thread").to_owned();
    let output = Command::new(tool("unshare"))
        .args(if geteuid().is_root() { &[] } else { user_mapping })
        .args(["--net", "--pid", "--mount-proc", "--kill-child"])
        .arg(fixture("furnish-namespaces"))
        .arg(env::current_exe().unwrap())
        .args(["--exact", &test, "--include-ignored"])
        .env(INSIDE, "1")
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && stdout.contains("1 passed"),
        "failed in its own namespaces (which need root, or user namespaces):\n{stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
}
