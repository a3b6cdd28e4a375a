//! `testfence doctor`

use std::path::Path;
use std::process::{Command, Stdio};

use crate::config::Environment;
use crate::error::{Context, Result, status};
use crate::lanes::NO_KERNEL_LANE;
use crate::model::{Kind, Leak, Report};
use crate::shadow::NO_OVERLAY;
use crate::text::{self, printable};

const LANES: [(&str, &str); 2] =
    [("shim", "programs that use libc"), ("kernel", "also Go, static programs and raw system calls")];

pub fn run(environment: &Environment) -> Result<u8> {
    let scratch = tempfile::Builder::new()
        .prefix("testfence-doctor-")
        .tempdir()
        .context("make a scratch directory in TMPDIR, or else in /tmp")?;
    let mut works = false;
    for (lane, covers) in LANES {
        let line = match check_lane(lane, scratch.path(), environment) {
            Ok(()) => {
                works = true;
                format!("works: it blocked a write into a scratch root (covers {covers})")
            }
            Err(cause) => format!("does not work: {}", printable(&cause)),
        };
        super::print(&format!("{:<12} {line}\n", format!("{lane} lane")))?;
    }
    let line = match check_shadow("overlay", scratch.path(), environment) {
        Ok(()) => "works, by an overlay: it diverted a write into a scratch home".to_owned(),
        Err(why) => match check_shadow("home", scratch.path(), environment) {
            Ok(()) => format!("works, by a throwaway home. There is no overlay: {}", printable(&why)),
            Err(cause) => format!("does not work: {}", printable(&cause)),
        },
    };
    super::print(&format!("shadow mode  {line}\n"))?;
    Ok(if works { 0 } else { status::OWN_ERROR })
}

/// Checks that a lane blocks a real leak. The error says why it did not.
fn check_lane(lane: &str, scratch: &Path, environment: &Environment) -> std::result::Result<(), String> {
    let live = scratch.join(format!("live-{lane}"));
    let mut run = own_command(scratch, environment)?;
    run.args(["--lanes", lane, "--live"]).arg(text::path(&crate::config::pattern::escape(&live)));
    check_write(run.env("TARGET", &live), "\"$TARGET\"", &live, NO_KERNEL_LANE)
}

/// The same for one way of making shadow mode's copy.
fn check_shadow(method: &str, scratch: &Path, environment: &Environment) -> std::result::Result<(), String> {
    let home = scratch.join(format!("home-{method}"));
    std::fs::create_dir(&home).map_err(|error| error.to_string())?;
    let mut run = own_command(scratch, environment)?;
    run.args(["--mode", "shadow", "--shadow", method]).env("HOME", &home);
    check_write(&mut run, "~/live", &home.join("live"), NO_OVERLAY)
}

/// A command line for testfence that ignores the user's settings.
fn own_command(scratch: &Path, environment: &Environment) -> std::result::Result<Command, String> {
    let mut run = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    let is_setting = |name: &[u8]| {
        name.starts_with(b"TESTFENCE_") && name != testfence_policy::patch::RUNS_VARIABLE.as_bytes()
            || name.starts_with(b"GITHUB_")
    };
    for name in environment.names().filter(|name| is_setting(text::bytes(name))) {
        run.env_remove(name);
    }
    run.args(["--config", "/dev/null", "--json", "-"]).current_dir(scratch).stdin(Stdio::null());
    Ok(run)
}

/// Has a shell write to `word`, which stands for the file `live`. If the run does not start, its message has the cause
/// between the two texts of `around_cause`.
fn check_write(run: &mut Command, word: &str, live: &Path, around_cause: [&str; 2]) -> std::result::Result<(), String> {
    let output = run
        .args(["--", "/bin/sh", "-c", &format!("echo leak > {word}")])
        .output()
        .map_err(|error| error.to_string())?;
    let Ok(report) = serde_json::from_slice::<Report>(&output.stdout) else {
        let stderr = text::of_bytes(&output.stderr);
        let cause = stderr.trim().trim_start_matches("testfence: ").trim_start_matches(around_cause[0]);
        return Err(cause.trim_end_matches(around_cause[1]).to_owned());
    };
    if let Some(unjudged) = report.unjudged.first() {
        return Err(unjudged.cause.clone());
    }
    let is_caught = |leak: &Leak| leak.kind == Kind::Write && leak.diverted == report.shadow.is_some();
    match (live.exists(), report.leaks.iter().any(is_caught), report.unguarded.first()) {
        (false, true, _) => Ok(()),
        (_, _, Some(unguarded)) => Err(format!("{}: {}", unguarded.what, unguarded.why)),
        _ => Err(format!("the write was not caught: {}", text::of_bytes(&output.stderr).trim())),
    }
}
