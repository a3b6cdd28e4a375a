//! Finds the lines at which a process was started, in its parent.
//!
//! Nothing is recorded when a child starts, since clean runs would pay for that. So the parent is read at the leak, and
//! its stack counts only if it surely has not moved on. That needs both of these:
//!
//! - The project's innermost line is in a call that starts a child and waits for its end, such as `subprocess.run`.
//! - That call's child is this one, as its `Popen` or the system call in which it sleeps shows.
//!
//! A later `wait` for the right child is not enough, because it is on another line than the start.

use std::collections::HashMap;
use std::thread;
use std::time::{Duration, Instant};

use super::process::Thread;
use super::sleep::{self, Sleep};
use super::walk::{Language, Walker};
use crate::model::SourceLine;
use crate::os::{self, Moment, Pid, threads};

/// A child can leak before its parent has begun to wait. The parent gets this long to do so, even on a busy machine.
const MAX_WAIT: Duration = Duration::from_secs(1);
/// It has moved on if it sleeps for this long without waiting for the child,
const MAX_SLEEP: Duration = Duration::from_millis(50);
/// or if one of its threads uses this many hundredths of a second of processor time.
const MAX_TICKS: u64 = 5;
const MAX_CACHED: usize = 1000;

/// The answer for each child, with that child's birth. Where a process was started never changes.
#[derive(Default)]
pub struct Parents(HashMap<Pid, (Moment, Vec<SourceLine>)>);

/// What one look at a parent shows.
enum Look {
    /// The lines that started the child. There are none if the parent has moved on.
    Settled(Vec<SourceLine>),
    Running,
    /// It is asleep, but may yet go on to wait for the child.
    Asleep,
}

impl Parents {
    /// The parent's lines that started `child`, innermost first. There are none unless they are sure.
    pub fn lines_that_started(&mut self, child: Pid, parent: Pid, walker: &mut Walker) -> &[SourceLine] {
        let Ok(Some(os::Process { birth, .. })) = os::process(child) else { return &[] };
        let is_known = |(known, _): &(Moment, _)| !known.is_after(birth) && !birth.is_after(*known);
        if !self.0.get(&child).is_some_and(is_known) {
            if self.0.len() >= MAX_CACHED {
                self.0.clear();
            }
            self.0.insert(child, (birth, search(child, parent, walker).unwrap_or_default()));
        }
        &self.0[&child].1
    }
}

fn search(child: Pid, parent: Pid, walker: &mut Walker) -> Option<Vec<SourceLine>> {
    // An inner run's controller has debug information, which is slow to load, and no line of the project's.
    if os::executable(parent).ok()? == os::executable(os::own_pid()).ok()? {
        return None;
    }
    let language = walker.language_of(parent)?;
    // A goroutine may wait on another thread than the one on which it started the child.
    let starter = if language == Language::Go { None } else { Some(threads::starter(parent, child)?) };
    let candidates = || starter.map_or_else(|| threads::threads(parent), |starter| vec![starter]);

    let (began, mut last_ran) = (Instant::now(), Instant::now());
    let mut first_ticks = HashMap::new();
    let mut pause = Duration::from_micros(100);
    loop {
        let look = match starter {
            Some(starter) => look_at_starter(starter, child, walker)?,
            None => look_at_go_threads(&candidates(), child, walker),
        };
        match look {
            Look::Settled(lines) => return Some(lines),
            Look::Running => last_ran = Instant::now(),
            Look::Asleep => {}
        }
        let has_worked = candidates().into_iter().any(|tid| {
            let ticks = sleep::processor_ticks(tid);
            ticks > *first_ticks.entry(tid).or_insert(ticks) + MAX_TICKS
        });
        if has_worked || began.elapsed() > MAX_WAIT || last_ran.elapsed() > MAX_SLEEP {
            return None;
        }
        thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(5));
    }
}

/// Looks at the thread that started the child. `None` if it is gone, or may not be read.
fn look_at_starter(tid: Pid, child: Pid, walker: &mut Walker) -> Option<Look> {
    let thread = Thread::open(tid)?;
    let Some(sleep) = Sleep::of(tid) else { return Some(Look::Running) };
    let spawning = sleep.frame_that_spawns(&thread, child).and_then(|clone| walker.caller_of_clone(&thread, clone));
    let frames = walker.frames(&thread, spawning.unwrap_or(sleep.innermost_frame()));
    let is_its_child = || {
        frames.popen_numbers.contains(&(sleep::id_in_own_namespace(child) as u32))
            || sleep.waits_for_end_of(&thread, child)
            || sleep.waits_on_pipe_of(&thread, child)
    };
    let look = if spawning.is_some() || frames.runs_child && is_its_child() {
        Look::Settled(frames.lines)
    } else if frames.runs_child && !sleep.is_forking() {
        Look::Asleep
    } else {
        Look::Settled(Vec::new())
    };
    // Unlike a leaking thread, this one is free to wake while it is read.
    Some(if Sleep::of(tid) == Some(sleep) { look } else { Look::Running })
}

fn look_at_go_threads(tids: &[Pid], child: Pid, walker: &mut Walker) -> Look {
    let mut look = Look::Asleep;
    for thread in tids.iter().filter_map(|&tid| Thread::open(tid)) {
        match Sleep::of(thread.tid) {
            None => look = Look::Running,
            Some(sleep) if sleep.waits_for_end_of(&thread, child) => {
                let frames = walker.frames(&thread, sleep.innermost_frame());
                if Sleep::of(thread.tid) != Some(sleep) {
                    return Look::Running;
                }
                return Look::Settled(if frames.runs_child { frames.lines } else { Vec::new() });
            }
            Some(_) => {}
        }
    }
    look
}
