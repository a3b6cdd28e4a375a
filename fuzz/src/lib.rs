//! The code under test that has no library of its own, and helpers for the targets in `bin/`.
//!
//! The controller is only a program, so its parsers are included here by their paths.

#[path = "../../controller/src/config/dotenv/parser/mod.rs"]
pub mod dotenv;
#[path = "../../controller/src/report/mask/mod.rs"]
pub mod mask;
#[path = "../../controller/src/blame/spans/mod.rs"]
pub mod spans;
mod stand_ins;

// `spans` looks for these at the crate's root and in its parent module.
use self::stand_ins::exactly_one;
pub use self::stand_ins::{Charges, model, os, text};

/// Reads from a file in memory as `pread` would, and returns how many bytes it got.
pub fn read_at(file: &[u8], offset: u64, buffer: &mut [u8]) -> usize {
    let rest = usize::try_from(offset).ok().and_then(|offset| file.get(offset..)).unwrap_or_default();
    let len = rest.len().min(buffer.len());
    buffer[..len].copy_from_slice(&rest[..len]);
    len
}
