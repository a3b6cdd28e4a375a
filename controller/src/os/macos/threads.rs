//! macOS lets nobody look into another process's threads and memory, so these find nothing.

use std::io;
use std::ops::Range;
use std::path::PathBuf;

use crate::os::Pid;

pub fn read_memory(_tid: Pid, _address: usize, _buffer: &mut [u8]) -> io::Result<usize> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn threads(_pid: Pid) -> Vec<Pid> {
    Vec::new()
}

pub fn thread_name(_tid: Pid) -> Option<Vec<u8>> {
    None
}

pub fn starter(_parent: Pid, _child: Pid) -> Option<Pid> {
    None
}

pub fn thread_record(_tid: Pid) -> Option<usize> {
    None
}

pub fn constants(_pid: Pid) -> Option<Range<usize>> {
    None
}

pub fn open_files(_pid: Pid) -> Vec<PathBuf> {
    Vec::new()
}

pub fn working_directory(_pid: Pid) -> Option<PathBuf> {
    None
}

pub fn add_to_captured(_pid: Pid, _text: &str) {}
