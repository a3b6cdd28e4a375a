//! The shim and the kernel lane: what they see, and that programs don't notice them.

mod coverage;
mod environment;
mod interpreters;
mod new_root;
mod shim_file;
mod survival;
mod this_kernel;
mod transparency;
mod unguarded;
mod unreadable;
