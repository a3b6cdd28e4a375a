//! Running a command under guard.
//!
//! The process that the user started is the *front*. It forks the *controller*, which starts the
//! command, serves the lanes and writes the report. The front only stands in for the command towards
//! its caller, so the controller can stay behind for daemons without anyone waiting for it.

#[cfg(target_os = "linux")]
pub mod attached;
mod ceilings;
mod command;
pub mod controller;
mod follow;
pub mod front;
mod launcher;
mod services;
pub mod setup;
pub mod tiers;
