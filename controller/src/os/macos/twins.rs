//! Which programs get a twin, and signing it.
//!
//! dyld inserts nothing into a program that is part of macOS or has the hardened runtime, and takes the variable
//! away from its children. A copy with an ad hoc signature is an ordinary program.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;

use testfence_policy::auto::SWITCH_VARIABLE;
use testfence_policy::darwin::{Cpu, Image};

use super::portable::twin_files::{self, Original};
use crate::{os, text};

const HARDENED: &str = "its signature keeps the shim out of it, and so out of all that it starts";
pub const PROTECTED: &str = "macOS keeps the shim out of it, and so out of all that it starts";
const FAILED: &str = "macOS keeps the shim out of it, and a copy that the shim could enter did not work";

const CODESIGN: &str = "/usr/bin/codesign";

/// The system's programs that get a twin. They need no entitlement, don't look for files beside themselves, and are
/// harmless to try.
const COPIED: &[&str] = &[
    "sh", "bash", "dash", "zsh", "env", "nice", "nohup", "time", "xargs", "find", "sleep", "kill", "rm", "rmdir",
    "unlink", "mkdir", "mkfifo", "mktemp", "cp", "mv", "ln", "link", "install", "touch", "chmod", "chflags", "tee",
    "dd", "bsdtar", "gzip", "cat", "ls", "stat", "readlink", "realpath", "basename", "dirname", "pwd", "which", "head",
    "tail", "cut", "tr", "sort", "uniq", "wc", "cmp", "diff", "grep", "egrep", "sed", "awk", "echo", "printf", "expr",
    "test", "[", "true", "false", "date", "id", "uname",
];

/// Runs the copy `$0` under the shim `$1`, with an option that it won't know.
const TRIAL: &str = r#"DYLD_INSERT_LIBRARIES=$1 DYLD_PRINT_INTERPOSING=1 "$0" --testfence-trial; [ $? -lt 128 ]"#;

#[derive(Clone, Copy)]
pub struct Twins<'a> {
    /// The user's directory, in which they are kept.
    pub base: &'a Path,
    /// What a system program's twin is tried with.
    pub shim: &'a Path,
}

impl Twins<'_> {
    /// The twin of a program, made if there is none yet, or why it can't have one. `program` is the real path of `file`.
    pub fn of(&self, program: &Path, file: &File, image: Image) -> Result<PathBuf, &'static str> {
        static FAILURES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

        // The shim asks the kernel for the path in the same way, and so comes to the same directory.
        let place = rustix::fs::getpath(file).or(Err(FAILED))?;
        let original = Original::new(file, text::path(place.as_bytes()), image).or(Err(FAILED))?;
        let directory = original.twin_directory(self.base);
        if let Some(twin) = twin_files::find(&directory) {
            return Ok(twin);
        }
        let is_system = matches!(image, Image::System(_));
        if is_system && !is_copied(program) {
            return Err(PROTECTED);
        }
        if !is_system && (twin_files::is_known_by_its_signature(program) || awaits_approval(file)) {
            return Err(HARDENED);
        }
        let mut failures = FAILURES.lock().unwrap();
        if twin_files::find(&directory).is_none() && !failures.contains(&directory) {
            let sign = |copy: &Path| if is_system { self.sign_and_try(copy) } else { verify_and_sign(program, copy) };
            if let Err(cause) = original.make_twin(self.base, Cpu::OWN, &sign) {
                log::debug!("twins: {} gets none: {cause}", program.display());
                failures.insert(directory.clone());
            }
        }
        // Another run may have made it meanwhile, so only its being there counts.
        twin_files::find(&directory).ok_or(FAILED)
    }

    /// The copy has been relabelled, which only running it can prove.
    fn sign_and_try(&self, copy: &Path) -> io::Result<()> {
        sign(copy)?;
        let output = run(Command::new("/bin/sh").args(["-c", TRIAL]).args([copy, self.shim]))?;
        if output.contains("has interposed") { Ok(()) } else { Err(io::Error::other(output)) }
    }
}

fn is_copied(program: &Path) -> bool {
    ["/bin", "/usr/bin"].iter().any(|folder| COPIED.iter().any(|name| program == Path::new(folder).join(name)))
}

/// Whether it was downloaded, and Gatekeeper has yet to let it run. A copy must not be a way round that.
fn awaits_approval(file: &File) -> bool {
    let mut value = [0_u8; 1024];
    let len = rustix::fs::fgetxattr(file, "com.apple.quarantine", &mut value[..]);
    len.map_or_else(|errno| errno == rustix::io::Errno::RANGE, |len| !twin_files::is_approved(&value[..len]))
}

/// A damaged program, which macOS would refuse, must not come back to life as a copy. The copy is not tried, since nobody
/// knows what an unknown program would do.
fn verify_and_sign(program: &Path, copy: &Path) -> io::Result<()> {
    run(Command::new(CODESIGN).arg("--verify").arg(program))?;
    sign(copy)
}

/// The new signature takes nothing from the old one, so it has no hardened runtime.
fn sign(copy: &Path) -> io::Result<()> {
    run(Command::new(CODESIGN).args(["--force", "--sign", "-"]).arg(copy)).map(drop)
}

/// Returns all that the command has printed, as an error if it has failed.
fn run(command: &mut Command) -> io::Result<String> {
    // Below `testfence auto`, the detector would want a twin of the shell that is trying one.
    command.env_clear().env(SWITCH_VARIABLE, "off").current_dir("/").stdin(Stdio::null());
    let Output { status, stdout, stderr } = os::children::output(command)?;
    let output = text::of_bytes(&[stdout, stderr].concat());
    if status.success() { Ok(output) } else { Err(io::Error::other(output)) }
}
