//! Moves the controller into a mount namespace of its own, and lets single threads see the real files again.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, thread};

use rustix::fs::Mode;
use rustix::mount::MountPropagationFlags;
use rustix::process::{PidfdFlags, WaitOptions, getegid, geteuid};
use rustix::thread::{CapabilitySet, CapabilitySets, ThreadNameSpaceType, UnshareFlags};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{LOCATE, mounts};
use crate::os;

const HOW_TO_ALLOW: &str = "Ubuntu allows them after `sysctl kernel.apparmor_restrict_unprivileged_userns=0`, and Docker \
    with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined`";

struct Entered {
    real_root: OwnedFd,
    own_root: OwnedFd,
    has_user_namespace: bool,
}

static ENTERED: OnceLock<Entered> = OnceLock::new();

/// Has a child make the namespaces and run `mount` in them, and joins them only if all went well. There is no way
/// out of a user namespace, and Ubuntu hands out ones in which nothing is allowed.
///
/// The process must have no other thread.
pub fn enter<T: Serialize + DeserializeOwned>(mount: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let has_user_namespace = !rustix::thread::capabilities(None)?.effective.contains(CapabilitySet::SYS_ADMIN);
    if has_user_namespace && geteuid().is_root() {
        // In a user namespace, root would lose its rights over other users, and tests would notice.
        return Err(io::Error::other("root may not mount here; Docker allows it with `--cap-add SYS_ADMIN`"));
    }
    let (real_root, cwd) = (rustix::fs::open("/", LOCATE, Mode::empty())?, std::env::current_dir()?);
    let (mut socket, childs_socket) = UnixStream::pair()?;
    let Some(child) = os::fork()?.and_then(rustix::process::Pid::from_raw) else {
        drop(socket);
        answer_and_exit(childs_socket, make_namespaces(has_user_namespace).and_then(|()| mount()));
    };
    drop(childs_socket);
    let mut join = || -> io::Result<T> {
        let mut answer = Vec::new();
        socket.read_to_end(&mut answer)?;
        let mounted = serde_json::from_slice::<Result<T, String>>(&answer)?.map_err(io::Error::other)?;
        let mut kinds = ThreadNameSpaceType::MOUNT;
        kinds.set(ThreadNameSpaceType::USER, has_user_namespace);
        let process = rustix::process::pidfd_open(child, PidfdFlags::empty())?;
        rustix::thread::move_into_thread_name_spaces(process.as_fd(), kinds)?;
        Ok(mounted)
    };
    let mounted = join();
    drop(socket);
    let _ = rustix::process::waitpid(Some(child), WaitOptions::empty());
    let mounted = mounted?;

    let own_root = rustix::fs::open("/", LOCATE, Mode::empty())?;
    let _ = ENTERED.set(Entered { real_root, own_root, has_user_namespace });
    std::env::set_current_dir(cwd)?;
    if has_user_namespace {
        // With any more than these, the controller could open files that the tests can't, and would judge wrongly.
        let kept = CapabilitySet::SYS_ADMIN | CapabilitySet::SYS_CHROOT;
        let sets = CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() };
        rustix::thread::set_capabilities(None, sets)?;
    }
    Ok(mounted)
}

/// The child keeps the namespaces alive until its parent has joined them.
fn answer_and_exit(mut socket: UnixStream, result: io::Result<impl Serialize>) -> ! {
    let answer = serde_json::to_vec(&result.map_err(|error| error.to_string())).unwrap_or_default();
    if socket.write_all(&answer).and_then(|()| socket.shutdown(Shutdown::Write)).is_ok() {
        let _ = socket.read(&mut [0]);
    }
    // SAFETY: this only ends the process. It runs no destructor, since the run's files are the parent's.
    unsafe { libc::_exit(0) }
}

fn make_namespaces(with_users: bool) -> io::Result<()> {
    let (user, group) = (geteuid().as_raw(), getegid().as_raw());
    let make = || -> io::Result<()> {
        let mut kinds = UnshareFlags::NEWNS;
        kinds.set(UnshareFlags::NEWUSER, with_users);
        // SAFETY: the table of descriptors stays as it is.
        unsafe { rustix::thread::unshare_unsafe(kinds) }?;
        if with_users {
            fs::write("/proc/self/setgroups", "deny")?;
            fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
            fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        }
        // No mount of ours may spread to the rest of the machine.
        Ok(rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
    };
    make().map_err(|cause| io::Error::other(format!("namespaces are denied here ({cause}); {HOW_TO_ALLOW}")))
}

pub fn has_entered() -> bool {
    ENTERED.get().is_some()
}

/// If it is, other users' files show as `nobody`'s, and setuid programs gain nothing.
pub fn is_in_user_namespace() -> bool {
    ENTERED.get().is_some_and(|entered| entered.has_user_namespace)
}

/// A path by which any thread reaches the real file at this absolute path.
pub fn real(path: &Path) -> PathBuf {
    ENTERED.get().map_or(path.to_owned(), |entered| below(&entered.real_root, path))
}

/// A path by which any thread reaches what the run sees at this absolute path.
pub fn as_the_run_sees(path: &Path) -> PathBuf {
    ENTERED.get().map_or(path.to_owned(), |entered| below(&entered.own_root, path))
}

fn below(root: &OwnedFd, path: &Path) -> PathBuf {
    mounts::path_through(root).join(".").join(path.strip_prefix("/").unwrap_or(path))
}

/// From now on the calling thread, and all that it starts, sees the real files.
pub fn leave() -> io::Result<()> {
    let Some(entered) = ENTERED.get() else { return Ok(()) };
    let cwd = std::env::current_dir();
    // SAFETY: the table of descriptors stays as it is.
    unsafe { rustix::thread::unshare_unsafe(UnshareFlags::FS) }?;
    rustix::process::fchdir(&entered.real_root)?;
    rustix::process::chroot(".")?;
    // The tests may have removed it.
    let _ = cwd.and_then(std::env::set_current_dir);
    Ok(())
}

/// Runs `work` on a thread that sees the real files.
pub fn outside<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    if !has_entered() {
        return work();
    }
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, || leave().and_then(|()| work()))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
