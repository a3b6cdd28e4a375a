//! One table of the ways in which a leak can be put down to the wrong test, run against every runner.
//!
//! A runner's suite is a folder under `fixtures/patterns`. For each pattern it has two tests, `WORD_guilty` and
//! `WORD_innocent`. The guilty one causes one leak: it creates `~/WORD`, as a file or a folder, and swallows the error.
//! Unguarded, every test passes.
//!
//! | word | what the two tests do |
//! |---|---|
//! | `timer` | Guilty leaves a timer, task or thread, and ends. That leaks while innocent runs. |
//! | `spawner` | The same, but the timer starts a child process, which leaks. |
//! | `pool` | Innocent starts a pool of threads, and ends. Guilty then hands it the work that leaks, and waits. |
//! | `worker` | The same, with a worker process that takes its work from a pipe or a socket. |
//! | `leftover` | Guilty starts a child process that is handed no work, and ends. The child leaks while innocent runs. |
//! | `overlap` | Both run at once. Guilty leaks after innocent has begun, and before it ends. |
//! | `retry` | Guilty leaks on its first try only, and the runner would try it again. Innocent does nothing. |
//!
//! No fixture depends on timing. Tests hand over through the language's own events, or through two programs on `PATH`:
//! `signal-event NAME` creates the file `$TMPDIR/events/NAME`, and `await-event NAME` waits until it exists. A fixture may
//! also use those files directly. The folder is emptied before each run.
//!
//! A runner's [`Row`] lists commands, and what each must make of the patterns that it runs. Each command runs twice,
//! guarded and unguarded, so give one command as many patterns as it can take. `rust.rs` has examples.

mod harness;
mod javascript;
mod jvm;
mod others;
mod python;
mod rust;
mod scripting;

use harness::{Blamed, Pattern, Row, Run, USUAL, check};
