//! The command lines in a run's leaks. Each is masked and stored once, and their total size is limited.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use super::mask::Secrets;
use crate::model::Process;
use crate::{os, text};

/// Past this many bytes, only a program's name is kept.
const MAX_BYTES: usize = 12 << 20;
/// The memory that a word takes in addition to its text.
const WORD_OVERHEAD: usize = 48;

#[derive(Default)]
pub struct Commands {
    /// The masked command lines, keyed by a hash of the unmasked one.
    masked: HashMap<u64, Arc<[String]>>,
    bytes_used: usize,
}

impl Commands {
    /// Masks the secrets in a command line. The process is still alive, so those in its environment can be read.
    pub fn masked(&mut self, process: &Process, secrets: &mut Secrets) -> Process {
        let hash = self.masked.hasher().hash_one(&process.argv);
        if let Some(argv) = self.masked.get(&hash) {
            return Process { pid: process.pid, argv: argv.clone() };
        }
        if self.bytes_used > MAX_BYTES && process.argv.len() > 1 && process.argv[1] != "…" {
            return self.masked(&Process::new(process.pid, vec![process.argv[0].clone(), "…".to_owned()]), secrets);
        }
        for variable in os::environment(process.pid).unwrap_or_default() {
            if let Some((name, value)) = text::of_bytes(&variable).split_once('=') {
                secrets.learn(name, value);
            }
        }
        let masked = Process::new(process.pid, secrets.command_line(&process.argv));
        self.bytes_used += masked.argv.iter().map(|word| word.len() + WORD_OVERHEAD).sum::<usize>();
        self.masked.insert(hash, masked.argv.clone());
        masked
    }
}
