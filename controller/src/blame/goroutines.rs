//! Finds the test that a goroutine works for. Go moves goroutines between threads, so a thread alone says nothing.
//!
//! The adapter (`adapters/go/goroutines.go`) gives each test a profiler label, which its goroutines inherit, and says
//! where the runtime keeps its records. When a call needs a name, this module reads those records, and binds the calling
//! thread as an adapter would have. A call that needs no name costs nothing.

use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, MutexGuard, PoisonError};

use testfence_policy::message::{Message, Verb};

use super::spans::Speaker;
use super::{Blame, Received};
use crate::model::{Caller, Presence};
use crate::os::{self, Moment, Pid, threads};
use crate::text;

const WORD_LEN: usize = size_of::<usize>();
/// A longer list than this is taken to be garbage.
const MOST_GOROUTINES: usize = 1 << 21;
/// How far before the main thread's record the list of goroutines is looked for.
const MOST_PAGES: usize = 4096;
const PAGE_LEN: usize = 4096;
/// No span has this key, so a thread that is bound to it works for none.
const NOBODY: &str = "-";

/// The test binaries whose adapter has described their runtime.
#[derive(Default)]
pub struct GoPrograms(Mutex<HashMap<Pid, Program>>);

struct Program {
    layout: Layout,
    described_at: Moment,
    /// The spans that are open and not paused, by key.
    running: HashMap<String, Test>,
    paused: HashMap<String, Test>,
    /// When each thread was last unbound. It has started no child since, except one that is now at its first exec.
    unbound_at: HashMap<Pid, Moment>,
    /// The children that have made their first exec, each with how long after `described_at` it was born.
    children: HashSet<(Pid, std::time::Duration)>,
}

/// Where the runtime keeps its records. It has one for each goroutine, and one for each thread.
#[derive(Clone, Copy)]
struct Layout {
    /// The addresses of the main thread's record and the main goroutine's.
    main_thread: usize,
    main_goroutine: usize,
    /// The address of the slice that lists all goroutines, once it has been found.
    list: Option<usize>,
    /// Indices of words in a goroutine's record.
    label: usize,
    thread: usize,
    /// The index of a word in a thread's record.
    thread_id: usize,
}

/// The addresses of a goroutine's record and of its label.
#[derive(Clone, Copy)]
struct Goroutine {
    record: usize,
    label: usize,
}

struct Test {
    own: Goroutine,
    /// The key of the test that it is a subtest of.
    outer: String,
}

fn hex_numbers<const COUNT: usize>(text: &[u8]) -> Option<[usize; COUNT]> {
    let words = str::from_utf8(text).ok()?.split(' ');
    let numbers: Option<Vec<_>> = words.map(|digits| usize::from_str_radix(digits, 16).ok()).collect();
    numbers?.try_into().ok()
}

fn read_words(tid: Pid, address: usize, count: usize) -> Option<Vec<usize>> {
    let mut bytes = vec![0; count * WORD_LEN];
    if threads::read_memory(tid, address, &mut bytes).ok()? != bytes.len() {
        return None;
    }
    Some(bytes.as_chunks().0.iter().copied().map(usize::from_ne_bytes).collect())
}

impl Layout {
    /// Searches for the list, `allgs`, which has no symbol in a test binary. It is the slice that begins with the main
    /// goroutine. The linker orders variables by size, so it comes somewhere before the main thread's large record.
    fn find_list(self, reader: Pid) -> Option<usize> {
        let is_list = |&[start, len, capacity]: &[usize; 3]| {
            (1..=capacity).contains(&len)
                && capacity <= MOST_GOROUTINES
                && read_words(reader, start, 1).is_some_and(|first| first == [self.main_goroutine])
        };
        for page in (0..=self.main_thread / PAGE_LEN).rev().take(MOST_PAGES) {
            // The last two words belong to a slice that reaches into the next page.
            let words = read_words(reader, page * PAGE_LEN, PAGE_LEN / WORD_LEN + 2)?;
            if let Some(index) = words.windows(3).rposition(|words| words.try_into().is_ok_and(is_list)) {
                return Some(page * PAGE_LEN + index * WORD_LEN);
            }
        }
        None
    }

    /// Finds the goroutine that is on a thread of `pid`, in the memory of `reader`.
    fn goroutine_on(self, pid: Pid, tid: Pid, reader: Pid) -> Option<Goroutine> {
        let word = |record: usize, index: usize| {
            read_words(reader, record.checked_add(index.checked_mul(WORD_LEN)?)?, 1)?.pop()
        };
        let shares_pids = os::shares_pids(pid).ok()?;
        let is_on_thread = |record| {
            let thread = word(record, self.thread).filter(|&thread| thread != 0)?;
            let id = Pid::try_from(word(thread, self.thread_id)?).ok()?;
            Some(tid == if shares_pids { id } else { os::thread_called(pid, id).ok()?? })
        };
        let len = word(self.list?, 1).filter(|&len| len <= MOST_GOROUTINES)?;
        let records = read_words(reader, word(self.list?, 0)?, len)?;
        let record = records.into_iter().rev().find(|&record| is_on_thread(record) == Some(true))?;
        Some(Goroutine { record, label: word(record, self.label)? })
    }
}

impl Program {
    /// Returns the key of the running test that a goroutine surely works for.
    ///
    /// A goroutine that a test has started may be a shared worker, such as a pool's or a server's. So it counts as that
    /// test's only while every running test is that one, is inside it or is around it. A timer's function has no label.
    fn key_for(&self, goroutine: Goroutine) -> Option<&str> {
        let find = |is_match: &dyn Fn(Goroutine) -> bool| self.running.iter().find(|(_, test)| is_match(test.own));
        if let Some((key, _)) = find(&|own| own.record == goroutine.record) {
            return Some(key);
        }
        let (key, _) = find(&|own| own.label == goroutine.label)?;
        let is_related = |other: &String| self.is_within(other, key) || self.is_within(key, other);
        self.running.keys().all(is_related).then_some(key)
    }

    fn is_within(&self, inner: &str, outer: &str) -> bool {
        let outwards = std::iter::successors(Some(inner), |&key| Some(&*self.running.get(key)?.outer));
        // The limit ends a walk that bad keys have turned into a circle.
        outwards.take(self.running.len()).any(|key| key == outer)
    }

    fn follow(&mut self, message: Message) {
        let Ok(key) = str::from_utf8(message.key) else { return };
        match message.verb {
            Verb::End | Verb::Skip => _ = self.running.remove(key),
            Verb::Pause => self.paused.extend(self.running.remove_entry(key)),
            Verb::Bind => self.running.extend(self.paused.remove_entry(key)),
            _ => {}
        }
    }
}

impl GoPrograms {
    fn lock(&self) -> MutexGuard<'_, HashMap<Pid, Program>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Applies the message `goroutines/LAYOUT`.
    fn describe(&self, pid: Pid, numbers: &[u8]) -> Option<()> {
        let [main_thread, main_goroutine, label, thread, thread_id] = hex_numbers(numbers)?;
        let program = Program {
            layout: Layout { main_thread, main_goroutine, list: None, label, thread, thread_id },
            described_at: Moment::now(),
            running: HashMap::new(),
            paused: HashMap::new(),
            unbound_at: HashMap::new(),
            children: HashSet::new(),
        };
        let mut programs = self.lock();
        programs.retain(|&other, _| os::signals::exists(other));
        programs.insert(pid, program);
        Some(())
    }

    /// Notes the goroutine, given as `RECORD LABEL`, on which this message begins a span.
    fn begin(&self, pid: Pid, numbers: &[u8], message: &[u8]) -> Option<()> {
        let ([record, label], message) = (hex_numbers(numbers)?, Message::parse(message)?);
        let test = Test { own: Goroutine { record, label }, outer: text::of_bytes(message.outer) };
        self.lock().get_mut(&pid)?.running.insert(text::of_bytes(message.key), test);
        Some(())
    }

    /// Learns from a message that any adapter may send.
    pub fn follow(&self, pid: Pid, message: Message) {
        if let Some(program) = self.lock().get_mut(&pid) {
            program.follow(message);
        }
    }

    /// The layout of a process that is one of these programs, and not a later one with the same id.
    fn layout_of(&self, pid: Pid) -> Option<Layout> {
        let (mut layout, described_at) = self.lock().get(&pid).map(|program| (program.layout, program.described_at))?;
        let birth = os::process(pid).ok()??.birth;
        if birth.is_after(described_at) {
            return None;
        }
        if layout.list.is_none() {
            layout.list = layout.find_list(pid);
            self.lock().get_mut(&pid)?.layout = layout;
        }
        Some(layout)
    }

    /// Returns whether this is the first exec of a child of that program.
    fn is_first_exec(&self, parent: Pid, child: Pid, birth: Moment) -> bool {
        let mut programs = self.lock();
        programs
            .get_mut(&parent)
            .is_some_and(|program| program.children.insert((child, birth.since(program.described_at))))
    }
}

impl Blame {
    /// Receives the messages that only Go's adapter sends, and returns `None` for any other. Each costs a round trip, so
    /// two of them do the work of two messages each.
    pub(super) fn receive_from_go(&self, caller: &Caller, text: &[u8]) -> Option<Received> {
        if let Some(layout) = text.strip_prefix(b"goroutines/") {
            // Each process sends this once, before its first test.
            self.meet(caller.pid());
            return self.go_programs.describe(caller.pid(), layout).map(|()| Received::Nothing);
        }
        if let Some(key) = text.strip_prefix(b"goroutine-resumes/") {
            // Binding to a span resumes it. The binding itself is not wanted.
            self.receive_message(caller, &[b"bind:", key].concat());
            return Some(self.receive_message(caller, b"bind"));
        }
        // This is `goroutine/RECORD LABEL/MESSAGE`.
        let mut parts = text.strip_prefix(b"goroutine/")?.splitn(2, |&byte| byte == b'/');
        let (numbers, message) = (parts.next()?, parts.next()?);
        let received = self.receive_message(caller, message);
        self.go_programs.begin(caller.pid(), numbers, message);
        Some(received)
    }

    /// Runs `find` while the caller's thread is bound to the test that its goroutine works for, if it is Go's.
    pub(super) fn with_goroutine_bound<T>(&self, caller: &Caller, find: impl FnOnce() -> T) -> T {
        let (pid, tid) = (caller.pid(), caller.tid);
        // A goroutine that waits for a server's reply is on no thread.
        if caller.presence != Presence::InCall {
            return find();
        }
        let Some(layout) = self.go_programs.layout_of(pid) else { return find() };
        self.bind_to_goroutine(pid, tid, layout.goroutine_on(pid, tid, tid));
        let found = find();
        self.unbind_from_goroutine(pid, tid);
        found
    }

    /// Notes which test has started the caller, if a goroutine has. After this exec there is no way to tell: until then,
    /// the child sees its parent's memory, in which that goroutine is still on the thread that forked.
    #[cfg_attr(target_os = "macos", allow(dead_code))]
    pub fn note_exec(&self, caller: &Caller) {
        if self.go_programs.lock().is_empty() {
            return;
        }
        let child = caller.tid;
        if let Ok(Some(os::Process { parent, birth, .. })) = os::process(child)
            && let Some(layout) = self.go_programs.layout_of(parent)
            && self.go_programs.is_first_exec(parent, child, birth)
            && let Some(starter) = threads::starter(parent, child)
        {
            self.bind_to_goroutine(parent, starter, layout.goroutine_on(parent, starter, child));
            self.unbind_from_goroutine(parent, starter);
        }
    }

    /// The binding is backdated, so that it covers the birth of a child that the thread has just started.
    fn bind_to_goroutine(&self, pid: Pid, tid: Pid, goroutine: Option<Goroutine>) {
        let programs = self.go_programs.lock();
        let Some(program) = programs.get(&pid) else { return };
        let key = goroutine.and_then(|goroutine| program.key_for(goroutine)).unwrap_or(NOBODY);
        log::debug!("blame: the goroutine on thread {tid} works for the span with the key {key}");
        let at = program.unbound_at.get(&tid).copied().unwrap_or(program.described_at);
        self.bind(Speaker { pid, tid, at }, key);
    }

    fn unbind_from_goroutine(&self, pid: Pid, tid: Pid) {
        let at = Moment::now();
        if let Some(program) = self.go_programs.lock().get_mut(&pid) {
            program.unbound_at.insert(tid, at);
        }
        self.bind(Speaker { pid, tid, at }, "");
    }

    fn bind(&self, speaker: Speaker, key: &str) {
        self.apply(
            &mut self.spans(),
            speaker,
            Message { verb: Verb::Bind, key: key.as_bytes(), outer: b"", name: b"" },
        );
    }
}
