//! What the shim and the controller must agree on. No I/O and no heap, so that it can run inside
//! any process at any moment.

#![cfg_attr(not(test), no_std)]
#![forbid(unsafe_code)]

pub mod auto;
pub mod buffer;
pub mod call;
pub mod darwin;
pub mod data;
pub mod journal;
pub mod message;
pub mod patch;
pub mod plain;
pub mod program;
pub mod runners;
#[cfg(target_os = "linux")]
pub mod syscall;
pub mod table;
pub mod wire;
