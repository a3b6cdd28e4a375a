//! Reads which system call a thread is asleep in, and whether that call waits for a certain child.

use std::fs;
use std::path::PathBuf;

use super::process::{Thread, parse_hex};
use super::unwind::{Frame, IS_X86};
use crate::os::Pid;

/// The numbers of Linux's system calls, on x86-64 and on arm64. arm64 has no `poll` and no `vfork` of its own.
mod call {
    use super::IS_X86;

    pub const READ: u64 = if IS_X86 { 0 } else { 63 };
    pub const PPOLL: u64 = if IS_X86 { 271 } else { 73 };
    pub const POLL: u64 = if IS_X86 { 7 } else { PPOLL };
    pub const CLONE: u64 = if IS_X86 { 56 } else { 220 };
    pub const VFORK: u64 = if IS_X86 { 58 } else { CLONE };
    pub const CLONE3: u64 = 435;
    pub const WAIT4: u64 = if IS_X86 { 61 } else { 260 };
    pub const WAITID: u64 = if IS_X86 { 247 } else { 95 };
}
const P_PID: u64 = 1;
const P_PIDFD: u64 = 3;
const CLONE_VFORK: u64 = 0x4000;
/// A function that runs a child polls only that child's three streams, or its pidfd.
const MAX_POLLED: u64 = 3;
/// How much of its stack the child of a `posix_spawn` can have used.
const MAX_SPAWN_STACK: u64 = 32 << 10;

/// One stretch of a thread's sleep. If two readings are equal, the thread has not run between them.
#[derive(PartialEq, Eq)]
pub struct Sleep {
    /// `None` if the thread is asleep in no system call, as during a page fault.
    call: Option<(u64, [u64; 6])>,
    sp: u64,
    pc: u64,
    /// How many times the thread has gone to sleep.
    count: u64,
}

fn task_file(tid: Pid, name: &str) -> Option<String> {
    fs::read(format!("/proc/{tid}/task/{tid}/{name}")).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The number after a label in a file of /proc, as in `Pid: 12`.
fn field(file: &str, label: &str) -> Option<u64> {
    file.lines().find_map(|line| line.strip_prefix(label)?.trim().parse().ok())
}

/// The processor time that a thread has used, in hundredths of a second.
pub fn processor_ticks(tid: Pid) -> u64 {
    let stat = task_file(tid, "stat").unwrap_or_default();
    // The fields after the name start with the third. The 14th and 15th are the user and the system time.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<u64>().ok()).sum()
}

impl Sleep {
    /// `None` if the thread is running, or can't be read.
    pub fn of(tid: Pid) -> Option<Self> {
        let line = task_file(tid, "syscall")?;
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok();
        let numbers: Vec<_> = words.map(|word| parse_hex(word.as_bytes())).collect::<Option<_>>()?;
        let (arguments, &[sp, pc]) = numbers.split_last_chunk()?;
        let count = field(&task_file(tid, "status")?, "voluntary_ctxt_switches:")?;
        Some(Self { call: number.zip(arguments.try_into().ok()), sp, pc, count })
    }

    pub fn innermost_frame(&self) -> Frame {
        Frame::at(self.pc, self.sp)
    }

    /// Whether the thread waits for the child's end, by its id or by a pidfd.
    pub fn waits_for_end_of(&self, thread: &Thread, child: Pid) -> bool {
        let is_childs_pidfd = |descriptor: u64| {
            let info = fs::read_to_string(format!("/proc/{}/fdinfo/{descriptor}", thread.tid)).unwrap_or_default();
            field(&info, "Pid:") == Some(child as u64)
        };
        match self.call {
            Some((call::WAIT4, [id, ..]) | (call::WAITID, [P_PID, id, ..])) => id as Pid == id_in_own_namespace(child),
            Some((call::WAITID, [P_PIDFD, descriptor, ..])) => is_childs_pidfd(descriptor),
            _ => self.awaited_descriptors(thread).into_iter().any(is_childs_pidfd),
        }
    }

    /// Whether the thread waits on a pipe that the child has open too.
    pub fn waits_on_pipe_of(&self, thread: &Thread, child: Pid) -> bool {
        let name = |descriptor| fs::read_link(format!("/proc/{}/fd/{descriptor}", thread.tid)).ok();
        let mut pipes: Vec<PathBuf> = self.awaited_descriptors(thread).into_iter().filter_map(name).collect();
        pipes.retain(|name| name.to_str().is_some_and(|name| name.starts_with("pipe:")));
        let mut childs = fs::read_dir(format!("/proc/{child}/fd")).into_iter().flatten().flatten();
        !pipes.is_empty() && childs.any(|entry| entry.path().read_link().is_ok_and(|name| pipes.contains(&name)))
    }

    fn awaited_descriptors(&self, thread: &Thread) -> Vec<u64> {
        match self.call {
            Some((call::READ, [descriptor, ..])) => vec![descriptor],
            // An entry of the list is one word, whose lower half is the descriptor.
            Some((number, [list, len @ ..=MAX_POLLED, ..])) if [call::POLL, call::PPOLL].contains(&number) => {
                thread.words(list, len).unwrap_or_default().into_iter().map(|entry| entry & 0xffff_ffff).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Whether the thread is making a process or a thread. After a `vfork`, it sleeps until its child's exec.
    pub fn is_forking(&self) -> bool {
        self.call.is_some_and(|(number, _)| [call::CLONE, call::CLONE3, call::VFORK].contains(&number))
    }

    /// If the thread is in the `posix_spawn` that has made this child, returns the frame of `clone`. Until its
    /// exec, that child runs on a small stack of its own, whose address the call's arguments have.
    pub fn frame_that_spawns(&self, thread: &Thread, child: Pid) -> Option<Frame> {
        let (flags, stack_top) = match self.call? {
            (call::CLONE, [flags, stack_top, ..]) => (flags, stack_top),
            (call::CLONE3, [arguments, ..]) => {
                let [flags, _, _, _, _, stack, len] = thread.words(arguments, 7)?.try_into().ok()?;
                (flags, stack.checked_add(len)?)
            }
            _ => return None,
        };
        let (_, childs_sp) = Thread::open(child)?.position()?;
        if flags & CLONE_VFORK == 0 || stack_top.checked_sub(childs_sp)? > MAX_SPAWN_STACK {
            return None;
        }
        Some(self.innermost_frame())
    }
}

/// The id by which a process knows itself, and by which its parent usually does. It differs in a PID namespace.
pub fn id_in_own_namespace(pid: Pid) -> Pid {
    let status = task_file(pid, "status").unwrap_or_default();
    let ids = status.lines().find_map(|line| line.strip_prefix("NSpid:"));
    ids.and_then(|ids| ids.split_whitespace().last()?.parse().ok()).unwrap_or(pid)
}
