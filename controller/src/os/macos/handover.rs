//! On macOS, blame does not look into another process's descriptors or threads, so these find nothing.

use crate::os::{Channel, Pid, Wait};

pub fn channels(_pid: Pid) -> Vec<Channel> {
    Vec::new()
}

pub fn wait_of(_tid: Pid) -> Wait {
    Wait::Other
}
