//! Guarding a program that is already running, as when an editor's launcher calls `pytest.main()`.
//!
//! The program puts itself under the kernel lane's filter, which it can never take off again. So the *resident*
//! holds the filter's listener for as long as the program lives, and lets every call through. For each run it starts a
//! *controller*, and leaves the listener to that meanwhile.
//!
//! The program's side is `adapters/python/testfence_attach.py`, which is installed with this binary. So the messages
//! between the two are private, and have no version.

pub mod controller;
mod messages;
pub mod resident;
