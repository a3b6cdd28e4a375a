//! Finds the thread that started a child process.
//!
//! The kernel knows this only while that thread lives, and then shows the child as the main thread's. So an adapter can
//! send `child/PID` from a thread that may exit first.

use std::collections::HashMap;

use super::spans::{Born, Speaker};
use crate::os::{self, Pid, threads};

#[derive(Default)]
pub struct Starters(HashMap<Pid, Claim>);

struct Claim {
    speaker: Speaker,
    thread: Born,
}

impl Starters {
    pub fn claim(&mut self, speaker: Speaker, child: Pid) {
        if let Some(thread) = with_birth(speaker.tid) {
            self.0.insert(child, Claim { speaker, thread });
        }
    }

    pub fn of(&self, parent: Pid, (child, child_birth): Born) -> Option<Born> {
        match self.0.get(&child) {
            // A claim from before the child's birth was for an earlier process with the same id.
            Some(claim) if claim.speaker.pid == parent && !child_birth.is_after(claim.speaker.at) => Some(claim.thread),
            _ => with_birth(threads::starter(parent, child)?),
        }
    }
}

fn with_birth(tid: Pid) -> Option<Born> {
    Some((tid, os::process(tid).ok()??.birth))
}
