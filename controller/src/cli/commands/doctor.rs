//! `testfence doctor`

use std::path::Path;
use std::process::{Command, Stdio};

use crate::config::Environment;
use crate::error::{Context, Result, status};
use crate::lanes::NO_KERNEL_LANE;
use crate::model::{Kind, Report};
use crate::text::{self, printable};

const LANES: [(&str, &str); 2] =
    [("shim", "programs that use libc"), ("kernel", "also Go, static programs and raw system calls")];

pub fn run(environment: &Environment) -> Result<u8> {
    let scratch = tempfile::Builder::new().prefix("testfence-doctor-").tempdir().context("make a scratch directory")?;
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
    Ok(if works { 0 } else { status::OWN_ERROR })
}

/// Checks that a lane blocks a real leak, ignoring the user's settings. The error says why it did not.
fn check_lane(lane: &str, scratch: &Path, environment: &Environment) -> std::result::Result<(), String> {
    let (live, json) = (scratch.join(format!("live-{lane}")), scratch.join(format!("{lane}.json")));
    let mut run = Command::new(std::env::current_exe().map_err(|error| error.to_string())?);
    let is_setting = |name: &[u8]| {
        name.starts_with(b"TESTFENCE_") && name != testfence_policy::patch::RUNS_VARIABLE.as_bytes()
            || name.starts_with(b"GITHUB_")
    };
    for name in environment.names().filter(|name| is_setting(text::bytes(name))) {
        run.env_remove(name);
    }
    run.args(["--config", "/dev/null", "--lanes", lane, "--json"])
        .arg(&json)
        .arg("--live")
        .arg(text::path(&crate::config::pattern::escape(&live)));
    run.args(["--", "/bin/sh", "-c", "echo leak > \"$0\""]).arg(&live).current_dir(scratch).stdin(Stdio::null());
    let output = run.output().map_err(|error| error.to_string())?;

    let report = std::fs::read(&json).ok().and_then(|bytes| serde_json::from_slice::<Report>(&bytes).ok());
    let Some(report) = report else {
        let stderr = text::of_bytes(&output.stderr);
        let cause = stderr.trim().trim_start_matches("testfence: ").trim_start_matches(NO_KERNEL_LANE[0]);
        return Err(cause.trim_end_matches(NO_KERNEL_LANE[1]).to_owned());
    };
    if let Some(unjudged) = report.unjudged.first() {
        return Err(unjudged.cause.clone());
    }
    match (live.exists(), report.leaks.iter().any(|leak| leak.kind == Kind::Write), report.unguarded.first()) {
        (false, true, _) => Ok(()),
        (_, _, Some(unguarded)) => Err(format!("{}: {}", unguarded.what, unguarded.why)),
        _ => Err(format!("the write was not caught: {}", text::of_bytes(&output.stderr).trim())),
    }
}
