//! The process tree's memory and time, and the ceilings on them.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::config::run::RunSettings;
use crate::judge::members::Members;
use crate::os::{self, Pid, signals};

/// How long a tree that has run out of time may take to end by itself.
const GRACE: Duration = Duration::from_secs(2);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
/// The first sample looks at every process on the machine, which takes milliseconds. So with no ceiling to enforce, a
/// shorter run reports only the peak of its largest process.
const SHORTEST_SAMPLED_RUN: Duration = Duration::from_millis(150);

pub enum Ceiling {
    Time(Duration),
    Memory(u64),
}

pub struct Meter<'a> {
    settings: &'a RunSettings,
    members: &'a Members,
    began: Instant,
    next_sample: Instant,
    /// Whether each process on the machine is the run's.
    known: HashMap<Pid, bool>,
    peak: u64,
}

impl<'a> Meter<'a> {
    pub fn new(settings: &'a RunSettings, members: &'a Members) -> Self {
        let began = Instant::now();
        Self { settings, members, began, next_sample: began + SHORTEST_PAUSE, known: HashMap::new(), peak: 0 }
    }

    /// How long until the next [`Self::check`].
    pub fn pause(&self) -> Duration {
        let left = self.settings.timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(self.began.elapsed()));
        left.min(self.next_sample.saturating_duration_since(Instant::now()))
    }

    pub fn check(&mut self) -> Option<Ceiling> {
        let start = Instant::now();
        if self.settings.max_memory.is_some() || self.began.elapsed() >= SHORTEST_SAMPLED_RUN {
            self.sample();
        }
        // Where it only informs the report, sampling gets a five-hundredth of one core.
        let (share, longest) = if self.settings.max_memory.is_some() { (20, 250) } else { (500, 1000) };
        let pause =
            (start.elapsed() * share).min(self.began.elapsed()).clamp(SHORTEST_PAUSE, Duration::from_millis(longest));
        self.next_sample = Instant::now() + pause;
        let time = self.settings.timeout.filter(|&timeout| self.began.elapsed() >= timeout).map(Ceiling::Time);
        time.or(self.settings.max_memory.filter(|&most| self.peak > most).map(Ceiling::Memory))
    }

    fn sample(&mut self) {
        // A process that can't be looked at just now is left out of this sample, and tried again for the next.
        let with_membership = |pid| Some((pid, self.known.get(&pid).copied().or_else(|| self.members.has(pid).ok())?));
        self.known = os::all_processes().unwrap_or_default().into_iter().filter_map(with_membership).collect();
        let tree: Vec<_> = self.known.iter().filter(|(_, is_member)| **is_member).map(|(&pid, _)| pid).collect();
        // Resident sizes count shared pages again and again, but are quick, and are an upper bound.
        if tree.iter().map(|&pid| os::resident_memory(pid)).sum::<u64>() > self.peak {
            self.peak = self.peak.max(tree.iter().map(|&pid| os::proportional_memory(pid)).sum());
        }
    }

    /// A process can come and go between samples, but the kernel remembers the largest.
    pub fn peak(&self) -> u64 {
        self.peak.max(os::peak_memory_of_children())
    }
}

impl Ceiling {
    pub fn end_tree(&self, members: &Members) {
        if let Self::Time(_) = self {
            // A zombie holds no memory.
            let living = || members.all().unwrap_or_default().into_iter().filter(|&pid| os::resident_memory(pid) > 0);
            for pid in living() {
                signals::send(pid, libc::SIGTERM);
                signals::send(pid, libc::SIGCONT);
            }
            let start = Instant::now();
            while living().next().is_some() && start.elapsed() < GRACE {
                std::thread::sleep(SHORTEST_PAUSE);
            }
        }
        kill_tree(members);
    }
}

/// Kills until no process is left, since they may fork meanwhile. It gives up on one that has become root.
pub fn kill_tree(members: &Members) {
    let start = Instant::now();
    while start.elapsed() < 2 * GRACE {
        match members.all() {
            Ok(left) if left.is_empty() => return,
            left => left.into_iter().flatten().for_each(|pid| signals::send(pid, libc::SIGKILL)),
        }
        std::thread::sleep(SHORTEST_PAUSE / 4);
    }
}

impl std::fmt::Display for Ceiling {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match *self {
            Self::Time(timeout) => write!(out, "--timeout {}", humantime::format_duration(timeout)),
            Self::Memory(bytes) => write!(out, "--max-memory {}", crate::text::size(bytes)),
        }
    }
}
