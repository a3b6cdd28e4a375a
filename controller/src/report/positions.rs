//! Finds the entry that counts a leak.

use std::collections::HashMap;
use std::hash::BuildHasher;

use crate::model::Leak;

/// Where each entry is in a list of leaks.
///
/// It is keyed by a randomly seeded hash of the leak's identity. The identities themselves would take a fifth of a
/// large ledger's memory, and the chance that two of 100,000 share a hash is under one in a billion.
#[derive(Default)]
pub struct Positions(HashMap<u64, usize>);

impl Positions {
    fn key(&self, leak: &Leak) -> u64 {
        self.0.hasher().hash_one(leak.identity())
    }

    pub fn has(&self, leak: &Leak) -> bool {
        self.0.contains_key(&self.key(leak))
    }

    /// The position of this leak's entry. A leak that has none yet gets `next`.
    pub fn find_or_add(&mut self, leak: &Leak, next: usize) -> usize {
        *self.0.entry(self.key(leak)).or_insert(next)
    }
}
