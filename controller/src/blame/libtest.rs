//! Rust's test harness, which runs each test on a thread of that name.
//!
//! The kernel keeps only the start of a thread's name. The rest is read from the process's memory:
//! a thread-local variable points at the standard library's record of the thread, and that at the name.

use super::only;
use crate::os::{self, Pid, threads};
use crate::text;

const WORD: usize = size_of::<usize>();
/// How far from libc's record of a thread the executable's thread-local variables may be.
const LOCALS_LEN: usize = 8 * 1024;
const RECORD_LEN: usize = 8 * WORD;
const KEPT_BY_KERNEL: usize = 15;
const LONGEST_NAME: usize = 4096;

pub enum Thread {
    Test(String),
    /// With the running test that started it, if that can be told.
    Helper(Option<String>),
}

/// `None` if the process is not running Rust tests.
pub fn thread_of(pid: Pid, tid: Pid) -> Option<Thread> {
    let name = threads::thread_name(tid).filter(|_| tid != pid)?;
    if let Some(test) = own_test(pid, tid) {
        return Some(Thread::Test(test));
    }
    // Looking through every thread is too slow for any but cargo's binaries.
    os::executable(pid).ok().flatten().filter(|path| path.parent().is_some_and(|folder| folder.ends_with("deps")))?;
    let tests: Vec<_> = threads::threads(pid).into_iter().filter_map(|tid| Some((tid, own_test(pid, tid)?))).collect();
    if tests.is_empty() {
        return None;
    }
    let birth = |tid| os::process(tid).ok().flatten().map(|thread| thread.birth);
    let is_serial = is_serial(pid);
    // A thread that has no name of its own shows its creator's.
    let may_be_creator = |&(test, _): &(Pid, String)| {
        birth(tid).zip(birth(test)).is_some_and(|(own, test)| own.is_after(test))
            && (is_serial || threads::thread_name(test).as_ref() == Some(&name))
    };
    Some(Thread::Helper(only(tests.into_iter().filter(may_be_creator)).map(|(_, test)| test)))
}

/// Such as `src/lib.rs - parse (line 12)`.
pub fn is_doctest(name: &str) -> bool {
    name.contains(" - ") && name.contains("(line ")
}

fn is_serial(pid: Pid) -> bool {
    let options = os::argv(pid).unwrap_or_default().join("=") + "=";
    match options.split_once("=--test-threads=") {
        Some((_, count)) => count.starts_with("1="),
        None => os::environment(pid).unwrap_or_default().iter().any(|entry| entry == b"RUST_TEST_THREADS=1"),
    }
}

fn own_test(pid: Pid, tid: Pid) -> Option<String> {
    let name = whole_name(tid).filter(|_| tid != pid)?;
    let test = text::of_bytes(&name);
    (is_doctest(&test) || is_listed(pid, &name)).then_some(test)
}

fn bytes(tid: Pid, address: usize, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    let len = threads::read_memory(tid, address, &mut bytes).unwrap_or(0);
    bytes.truncate(len);
    bytes
}

fn words(tid: Pid, address: usize, len: usize) -> Vec<usize> {
    let word = |bytes: &[u8]| bytes.try_into().map_or(0, usize::from_ne_bytes);
    bytes(tid, address, len).chunks_exact(WORD).map(word).collect()
}

fn whole_name(tid: Pid) -> Option<Vec<u8>> {
    let (start, record) = (threads::thread_name(tid)?, threads::thread_record(tid)?);
    // The nearest come first: further on is the stack, with what earlier threads left there.
    let locals = if cfg!(target_arch = "x86_64") {
        words(tid, record.checked_sub(LOCALS_LEN)?, LOCALS_LEN).into_iter().rev().collect()
    } else {
        words(tid, record, LOCALS_LEN)
    };
    let name_at = |pair: &[usize]| {
        let len = Some(pair[1]).filter(|len| (start.len() + 1..LONGEST_NAME).contains(len))?;
        let mut name = bytes(tid, pair[0], len);
        (name.pop() == Some(0) && !name.contains(&0) && name[..name.len().min(KEPT_BY_KERNEL)] == start).then_some(name)
    };
    let mut addresses = locals.into_iter().filter(|&word| word > LONGEST_NAME && word % WORD == 0);
    addresses.find_map(|address| words(tid, address, RECORD_LEN).windows(2).find_map(name_at))
}

/// Whether the binary's list of tests has this name: an enum's tag, then the text's address and length.
fn is_listed(pid: Pid, name: &[u8]) -> bool {
    // Newer compilers keep the tag where a string's capacity would be, as a value too large for one.
    let is_tag = |word: usize| word == 0 || word > isize::MAX as usize;
    let constants = threads::constants(pid).map(|range| words(pid, range.start, range.len())).unwrap_or_default();
    constants
        .windows(3)
        .any(|entry| is_tag(entry[0]) && entry[2] == name.len() && bytes(pid, entry[1], name.len()) == name)
}
