//! Copies of the system's programs that the shim can enter.
//!
//! dyld inserts nothing into a program that Apple signed as part of macOS, and takes the variable
//! away from its children. A copy with an ad hoc signature is an ordinary program.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use testfence_policy::darwin::{Slice, TWIN_LINK, twin_directory};

use super::RUN;
use crate::text;

/// These need no entitlement, don't look for files beside themselves, and are harmless to try.
const COPIED: &[&str] = &[
    "sh", "bash", "dash", "zsh", "env", "nice", "nohup", "time", "xargs", "find", "sleep", "kill", "rm", "rmdir",
    "unlink", "mkdir", "mkfifo", "mktemp", "cp", "mv", "ln", "link", "install", "touch", "chmod", "chflags", "tee",
    "dd", "bsdtar", "gzip", "cat", "ls", "stat", "readlink", "realpath", "basename", "dirname", "pwd", "which", "head",
    "tail", "cut", "tr", "sort", "uniq", "wc", "cmp", "diff", "grep", "egrep", "sed", "awk", "echo", "printf", "expr",
    "test", "[", "true", "false", "date", "id", "uname",
];

/// Signs the copy `$0`, and runs it under the shim `$1` with an option that it won't know. The
/// verdict is in the output, because the thread that reaps the run's processes may get the status.
const SIGN_AND_TRY: &str = r#"exec 2>&1
/usr/bin/codesign --force --sign - "$0" || exit
DYLD_INSERT_LIBRARIES=$1 DYLD_PRINT_INTERPOSING=1 "$0" --testfence-trial
[ $? -lt 128 ] && echo "no signal ended it""#;

/// The twin of a system program, made if there is none yet, or why it can't have one.
pub fn of(program: &Path, slice: Slice) -> Result<PathBuf, &'static str> {
    const PROTECTED: &str = "macOS keeps the shim out of it, and so out of all that it starts";
    const FAILED: &str = "macOS keeps the shim out of it, and a copy that the shim could enter did not work";
    static FAILURES: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

    let (run, found) = RUN.get().zip(program.metadata().ok()).ok_or(PROTECTED)?;
    let name = twin_directory(found.ino(), found.size(), found.mtime());
    let directory = run.directory.with_file_name(text::path(&name));
    let is_copied = |folder: &Path| COPIED.iter().any(|name| program == folder.join(name));

    let (twin, mut failures) = (directory.join(TWIN_LINK), FAILURES.lock().unwrap());
    if !twin.exists() && !["/bin", "/usr/bin"].map(Path::new).into_iter().any(is_copied) {
        return Err(PROTECTED);
    }
    // Another run may have made it meanwhile, so only its being there counts.
    if !twin.exists() && !failures.contains(program) && make(program, slice, &directory, &run.shim).is_err() {
        failures.insert(program.to_owned());
    }
    if twin.exists() { Ok(twin) } else { Err(FAILED) }
}

/// The copy keeps its name, for `ps` and `pkill`. The shim finds it by the link, whatever the
/// original was called when it was asked for.
fn make(program: &Path, slice: Slice, directory: &Path, shim: &Path) -> io::Result<()> {
    let (Some(name), Some(parent)) = (program.file_name(), directory.parent()) else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let mut bytes = fs::read(program)?;
    bytes.drain(..bytes.len().min(slice.offset as usize));
    bytes.truncate(slice.len.map_or(usize::MAX, |len| len as usize));
    slice.relabel(&mut bytes);

    let draft = tempfile::Builder::new().prefix(&format!(".{}-", crate::os::own_pid())).tempdir_in(parent)?;
    let copy = draft.path().join(name);
    fs::write(&copy, bytes)?;
    for path in [&*copy, draft.path()] {
        fs::set_permissions(path, Permissions::from_mode(0o755))?;
    }
    sign_and_try(&copy, shim)?;
    symlink(name, draft.path().join(TWIN_LINK))?;
    // A cleaner of old temp files may have left a part of an earlier one.
    if !directory.join(TWIN_LINK).exists() {
        let _ = fs::remove_dir_all(directory);
    }
    fs::rename(draft.path(), directory)
}

fn sign_and_try(copy: &Path, shim: &Path) -> io::Result<()> {
    let mut trial = Command::new("/bin/sh");
    trial.args(["-c", SIGN_AND_TRY]).args([copy, shim]).env_clear().current_dir("/");
    let (mut child, mut output) = (trial.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?, Vec::new());
    let read = child.stdout.take().map(|mut pipe| pipe.read_to_end(&mut output));
    let _ = child.wait();
    read.transpose()?;
    let output = text::of_bytes(&output);
    let works = output.contains("has interposed") && output.contains("no signal ended it");
    if works { Ok(()) } else { Err(io::Error::other(output)) }
}
