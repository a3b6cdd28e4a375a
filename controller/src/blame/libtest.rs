//! Names a test of Rust's test harness, which runs each test on a thread named after it.
//!
//! The kernel keeps only the start of a thread's name, so the full name is read from the process's memory. A
//! thread-local variable points to the standard library's record of the thread, which points to the name.

use std::time::Duration;

use super::{crates, exactly_one};
use crate::os::{self, Pid, Wait, handover, threads};
use crate::text;

const WORD: usize = size_of::<usize>();
/// How far from libc's record of a thread the executable's thread-local variables may be.
const LOCALS_LEN: usize = 8 * 1024;
/// How much of the standard library's record of a thread is searched for the name.
const RECORD_LEN: usize = 8 * WORD;
const KERNEL_NAME_LEN: usize = 15;
const MAX_NAME_LEN: usize = 4096;
/// How far from libc's record of a thread the word may be that a thread which joins it waits on.
const JOIN_WORD_DISTANCE: usize = 1024;
/// How many times, a millisecond apart, to look whether a test that is still busy has gone on to join its new thread.
const JOIN_LOOKS: usize = 100;

/// What is known of one thread of a process that is running Rust tests.
pub struct Thread {
    /// The test that it works for.
    pub test: Option<String>,
    /// Whether it is that test's own thread, so that the answer holds for as long as it lives.
    pub is_tests_own: bool,
}

/// `None` if the process is not running Rust tests.
pub fn thread_of(pid: Pid, tid: Pid) -> Option<Thread> {
    if let Some(test) = test_of_thread(pid, tid) {
        return Some(Thread { test: Some(test), is_tests_own: true });
    }
    // Searching every thread is slow, so do it only for the binaries that cargo builds.
    crates::target_name(&os::executable(pid).ok().flatten()?)?;
    let tests = running_tests(pid);
    if tests.is_empty() {
        return None;
    }
    // The main thread has the children of threads that have ended.
    let test = if tid == pid { None } else { test_of_helper(pid, tid, tests) };
    Some(Thread { test, is_tests_own: false })
}

/// Each running test's thread and name.
pub fn running_tests(pid: Pid) -> Vec<(Pid, String)> {
    threads::threads(pid).into_iter().filter_map(|tid| Some((tid, test_of_thread(pid, tid)?))).collect()
}

/// The running test that started a thread, unless the thread may be a pool's, at work for another test.
fn test_of_helper(pid: Pid, helper: Pid, tests: Vec<(Pid, String)>) -> Option<String> {
    let birth = |tid| os::process(tid).ok().flatten().map(|thread| thread.birth);
    let (name, helper_birth) = (threads::thread_name(helper)?, birth(helper)?);
    // A thread that has no name of its own shows its creator's.
    let is_any_tests = is_serial(pid) && full_name(helper).is_some();
    let may_be_creator = |&(test, _): &(Pid, String)| {
        birth(test).is_some_and(|test_birth| helper_birth.is_after(test_birth))
            && (is_any_tests || threads::thread_name(test).as_ref() == Some(&name))
    };
    let is_alone = tests.len() == 1;
    let creators = tests.into_iter().filter(may_be_creator);
    exactly_one(creators.filter(|&(test, _)| is_alone || is_joining(test, helper))).map(|(_, test)| test)
}

/// Whether a test waits for a thread to end, which shows that the thread is that test's own and no pool's.
fn is_joining(test: Pid, helper: Pid) -> bool {
    let Some(record) = threads::thread_record(helper) else { return false };
    for _ in 0..JOIN_LOOKS {
        match handover::wait_of(test) {
            Wait::Running => std::thread::sleep(Duration::from_millis(1)),
            Wait::Futex(address) => return address.abs_diff(record) < JOIN_WORD_DISTANCE,
            Wait::Other => return false,
        }
    }
    false
}

/// Whether this is a doctest's name, such as `src/lib.rs - parse (line 12)`.
pub fn is_doctest(name: &str) -> bool {
    name.contains(" - ") && name.contains("(line ")
}

/// Whether the harness was told to run one test at a time.
fn is_serial(pid: Pid) -> bool {
    // Joining with `=` makes `--test-threads 1` and `--test-threads=1` look the same.
    let options = os::argv(pid).unwrap_or_default().join("=") + "=";
    match options.split_once("=--test-threads=") {
        Some((_, count)) => count.starts_with("1="),
        None => os::environment(pid).unwrap_or_default().iter().any(|entry| entry == b"RUST_TEST_THREADS=1"),
    }
}

/// The test that this thread is named after. The main thread never counts as a test's.
fn test_of_thread(pid: Pid, tid: Pid) -> Option<String> {
    if tid == pid {
        return None;
    }
    let name = full_name(tid)?;
    let test = text::of_bytes(&name);
    (is_doctest(&test) || is_listed(pid, &name)).then_some(test)
}

fn read_bytes(tid: Pid, address: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let len = threads::read_memory(tid, address, &mut bytes).unwrap_or(0);
    bytes.truncate(len);
    bytes
}

fn read_words(tid: Pid, address: usize, len: usize) -> Vec<usize> {
    let word = |bytes: &[u8]| bytes.try_into().map_or(0, usize::from_ne_bytes);
    read_bytes(tid, address, len).chunks_exact(WORD).map(word).collect()
}

/// Searches the thread's memory for a string that starts with the short name that the kernel has.
fn full_name(tid: Pid) -> Option<Vec<u8>> {
    let short_name = threads::thread_name(tid)?;
    let record = threads::thread_record(tid)?;
    // Search the nearest words first. Further away is the stack, which may hold names left by earlier threads.
    let locals = if cfg!(target_arch = "x86_64") {
        read_words(tid, record.checked_sub(LOCALS_LEN)?, LOCALS_LEN).into_iter().rev().collect()
    } else {
        read_words(tid, record, LOCALS_LEN)
    };
    let name_at = |pair: &[usize]| {
        let (address, len) = (pair[0], pair[1]);
        if len <= short_name.len() || len >= MAX_NAME_LEN {
            return None;
        }
        let mut name = read_bytes(tid, address, len);
        let is_c_string = name.pop() == Some(0) && !name.contains(&0);
        (is_c_string && name[..name.len().min(KERNEL_NAME_LEN)] == short_name).then_some(name)
    };
    let mut addresses = locals.into_iter().filter(|&word| word > MAX_NAME_LEN && word % WORD == 0);
    addresses.find_map(|address| read_words(tid, address, RECORD_LEN).windows(2).find_map(name_at))
}

/// Whether the binary's list of tests has this name. An entry is an enum's tag, then the text's address and length.
fn is_listed(pid: Pid, name: &[u8]) -> bool {
    // Newer compilers keep the tag where a string's capacity would be, as a value too large for one.
    let is_tag = |word: usize| word == 0 || word > isize::MAX as usize;
    let constants = threads::constants(pid).map(|range| read_words(pid, range.start, range.len())).unwrap_or_default();
    constants
        .windows(3)
        .any(|entry| is_tag(entry[0]) && entry[2] == name.len() && read_bytes(pid, entry[1], name.len()) == name)
}
