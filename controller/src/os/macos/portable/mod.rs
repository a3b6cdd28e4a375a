//! The parts that call nothing of macOS, and so are tested on every system.

pub mod look_up;
pub mod names;
pub mod records;
pub mod twin_files;
