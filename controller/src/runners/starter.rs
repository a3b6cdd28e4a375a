//! The process that is starting a command. Looking at it is slow, so that is done only on demand, and once.

use std::cell::OnceCell;
use std::path::Path;

use crate::os::Pid;

pub struct Starter<'a> {
    /// The shim that the run preloads, if it has that lane.
    pub(super) shim: Option<&'a Path>,
    find_chain: &'a dyn Fn() -> Vec<Pid>,
    find_test: &'a dyn Fn(&[Pid]) -> bool,
    chain: OnceCell<Vec<Pid>>,
    may_be_a_test: OnceCell<bool>,
}

impl<'a> Starter<'a> {
    pub fn new(
        shim: Option<&'a Path>,
        find_chain: &'a dyn Fn() -> Vec<Pid>,
        find_test: &'a dyn Fn(&[Pid]) -> bool,
    ) -> Self {
        Self { shim, find_chain, find_test, chain: OnceCell::new(), may_be_a_test: OnceCell::new() }
    }

    /// The process and its ancestors. It is empty for the run's first command.
    pub fn chain(&self) -> &[Pid] {
        self.chain.get_or_init(self.find_chain)
    }

    pub(super) fn may_be_a_test(&self) -> bool {
        *self.may_be_a_test.get_or_init(|| (self.find_test)(self.chain()))
    }
}
