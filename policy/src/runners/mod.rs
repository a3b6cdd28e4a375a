//! The table of the test runners that testfence knows. Its rows are in a file for each family of languages.

mod command;
mod compiled;
mod javascript;
mod out_of_reach;
mod python;
mod scripting;
mod scripts;

pub use self::command::{recognise, script_of, takes_value};
pub use self::out_of_reach::out_of_reach;
pub use self::scripts::SCRIPT_HEAD_LEN;

pub struct Runner {
    /// Its name in messages.
    pub name: &'static str,
    /// The file names of the programs that start it. The shim asks about a command only if it has one of these words.
    pub programs: &'static [&'static str],
    /// The command lines that surely run its tests, as patterns for [`recognise`]. `testfence auto` guards these.
    pub commands: &'static [&'static str],
    /// A command that has one of these arguments runs no test.
    pub unless: &'static [&'static str],
    /// Whether `init` as its first argument sets a project up. To other runners that word names a test or a folder.
    pub has_init_command: bool,
    /// Patterns for the path of a test file that can be run by itself, and the texts of which it must have one.
    pub test_files: (&'static [&'static str], &'static [&'static str]),
    /// For a Node.js runner: text that is in the path of its own scripts, after `node_modules/`.
    pub scripts: &'static [&'static str],
    /// Likewise for the scripts that start its workers, which other programs use too.
    pub worker_scripts: &'static [&'static str],
    /// The Node.js modules that a script imports in order to be this runner.
    pub modules: &'static [&'static str],
    pub integration: Integration,
}

/// How a runner's tests are named and failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Integration {
    /// An adapter runs inside the runner. The controller's `runners/` gets it in.
    Adapter(Language),
    /// The runner starts a process for each test, and the controller's `blame/` works out the name from outside.
    Nextest,
    CTest,
    /// Likewise, for a harness that starts a process for each test file.
    FileHarness,
    /// Rust's own harness runs each test on a thread of that name. Its binaries can be called anything.
    Libtest,
    /// Its leaks have no test's name, and fail only the run.
    None,
}

/// Each has its own way to load an adapter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    Node,
    Bun,
    Deno,
    Go,
    Bash,
    Ruby,
    Php,
    Java,
}

/// A row with only what every runner has.
const fn runner(
    name: &'static str,
    programs: &'static [&'static str],
    commands: &'static [&'static str],
    integration: Integration,
) -> Runner {
    Runner {
        name,
        programs,
        commands,
        unless: &[],
        has_init_command: false,
        test_files: (&[], &[]),
        scripts: &[],
        worker_scripts: &[],
        modules: &[],
        integration,
    }
}

/// The row of a runner that testfence can guard, but whose tests it can't name.
const fn without_adapter(name: &'static str, commands: &'static [&'static str]) -> Runner {
    runner(name, &[], commands, Integration::None)
}

impl Runner {
    /// Every row. A command belongs to the first that recognises it.
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        [python::RUNNERS, javascript::RUNNERS, compiled::RUNNERS, scripting::RUNNERS].into_iter().flatten()
    }

    pub fn with_program(name: &str) -> Option<&'static Self> {
        Self::all().find(|runner| runner.programs.contains(&name))
    }

    /// `None` for a runner that takes no adapter.
    pub fn language(&self) -> Option<Language> {
        match self.integration {
            Integration::Adapter(language) => Some(language),
            _ => None,
        }
    }
}
