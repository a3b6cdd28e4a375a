//! Runs a test where it can't reach the network, or any process but its own.

use std::process::{Command, Stdio};
use std::{env, thread};

use rustix::process::geteuid;

use super::{fixture, tool};

const INSIDE: &str = "E2E_IN_NAMESPACES";

/// Runs the calling test again in new network, PID and mount namespaces, where it runs `body` as
/// root and as process 1. Only loopback is up, and every process ends with the test.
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
