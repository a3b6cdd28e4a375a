//! No thread gets a journal here, so every message is sent.

use std::fs::File;

use crate::os::{Moment, Pid};

pub enum Journal {}

impl Journal {
    pub fn new(_writer: Pid) -> Option<(Self, File)> {
        None
    }

    pub fn drain(&self, _receive: impl FnMut(Moment, &[u8])) {
        match *self {}
    }
}
