//! What is live and what is allowed, and what each mode does about a leak.

mod allowed;
mod caches;
mod connections;
mod exceptions;
mod housekeeping;
mod incidents;
mod modes;
mod mounts;
mod programs;
mod project;
mod resolution;
mod roots;
mod signals;
mod toolchains;
