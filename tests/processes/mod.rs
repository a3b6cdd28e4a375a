//! How a run starts and ends, and how it treats its processes and other people's.

mod daemons;
mod exit_status;
mod nesting;
mod other_users;
mod signals;
mod terminal;
