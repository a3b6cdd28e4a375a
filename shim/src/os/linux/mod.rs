//! Linux. The shim makes its own system calls here: they carry a pass for the kernel lane, leave
//! `errno` alone, and can't come back through a hook.

mod consent;
mod descriptor;
mod hooks;
mod journal;
mod kernel_lane;
mod parent;
mod paths;
mod process;
mod raw;
mod reader;

pub use consent::allow_reading_by_peer;
pub use descriptor::{Descriptor, connect, open_to_read, with_spare_descriptors};
pub use journal::write_to_journal;
pub use kernel_lane::controller_can_read_this_process;
pub use parent::runs_of_parent;
pub use paths::{creation_time, has_no_symlink, inspect_program, is_open_for_writing, path_of, read_link};
pub use process::{die, environment, ids, is_self_or_child, is_single_threaded, map_zeroed, with_mapped};
