//! The command lines in a run's leaks: masked once, stored once, and bounded in all.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::mask::Secrets;
use crate::model::Process;
use crate::{os, text};

/// Past this many bytes, only a program's name is kept.
const BUDGET: usize = 12 << 20;
/// What a word costs beside its letters.
const WORD_COST: usize = 48;

#[derive(Default)]
pub struct Commands {
    /// By a hash of the line as it was.
    masked: HashMap<u64, Arc<[String]>>,
    spent: usize,
}

impl Commands {
    /// The process is still there, so the secrets in its own environment can be learnt.
    pub fn masked(&mut self, process: &Process, secrets: &mut Secrets) -> Process {
        let hash = self.masked.hasher().hash_one(&process.argv);
        if let Some(argv) = self.masked.get(&hash) {
            return Process { pid: process.pid, argv: argv.clone() };
        }
        if self.spent > BUDGET && process.argv.len() > 1 && process.argv[1] != "…" {
            return self.masked(&Process::new(process.pid, vec![process.argv[0].clone(), "…".to_owned()]), secrets);
        }
        for variable in os::environment(process.pid).unwrap_or_default() {
            if let Some((name, value)) = text::of_bytes(&variable).split_once('=') {
                secrets.learn(name, value);
            }
        }
        let masked = Process::new(process.pid, secrets.command_line(&process.argv));
        self.spent += masked.argv.iter().map(|word| word.len() + WORD_COST).sum::<usize>();
        self.masked.insert(hash, masked.argv.clone());
        masked
    }
}
