//! The test runners that testfence knows.

pub struct Runner {
    /// Its name in messages.
    pub name: &'static str,
    /// The file names of the programs that start it. The shim asks about a command only if it has one of these words.
    pub programs: &'static [&'static str],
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
    /// An adapter runs inside the runner. `runners/` gets it in.
    Adapter(Language),
    /// The runner starts a process for each test, and `blame/` works out the name from outside.
    Nextest,
    CTest,
    /// Rust's own harness runs each test on a thread of that name. Its binaries can be called anything.
    Libtest,
}

/// Each has its own way to load an adapter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Language {
    Python,
    Node,
    Go,
    Bash,
    Ruby,
    Java,
}

const fn runner(name: &'static str, programs: &'static [&'static str], integration: Integration) -> Runner {
    Runner { name, programs, scripts: &[], worker_scripts: &[], modules: &[], integration }
}

const NODE: Integration = Integration::Adapter(Language::Node);

/// A command belongs to the first row that recognises it.
pub const RUNNERS: &[Runner] = &[
    runner("pytest", &["pytest", "py.test"], Integration::Adapter(Language::Python)),
    runner("unittest", &["unittest"], Integration::Adapter(Language::Python)),
    Runner {
        scripts: &["jest/", "jest-cli/", "react-scripts/scripts/test.js"],
        worker_scripts: &["jest-worker/"],
        modules: &["jest", "jest-cli", "@jest/core"],
        ..runner("jest", &["jest"], NODE)
    },
    Runner { scripts: &["vitest/"], worker_scripts: &["tinypool/"], ..runner("vitest", &["vitest"], NODE) },
    Runner { scripts: &["mocha/"], modules: &["mocha"], ..runner("mocha", &["mocha"], NODE) },
    Runner { modules: &["node:test"], ..runner("node:test", &["node", "nodejs"], NODE) },
    runner("go test", &["go", "gotestsum"], Integration::Adapter(Language::Go)),
    runner("bats", &["bats-exec-test"], Integration::Adapter(Language::Bash)),
    runner("RSpec", &["rspec"], Integration::Adapter(Language::Ruby)),
    runner("JUnit", &["java"], Integration::Adapter(Language::Java)),
    runner("cargo-nextest", &["cargo-nextest"], Integration::Nextest),
    runner("ctest", &["ctest"], Integration::CTest),
    runner("cargo test", &[], Integration::Libtest),
];

impl Runner {
    pub fn with_program(name: &str) -> Option<&'static Self> {
        RUNNERS.iter().find(|runner| runner.programs.contains(&name))
    }

    /// `None` for a runner that takes no adapter.
    pub fn language(&self) -> Option<Language> {
        match self.integration {
            Integration::Adapter(language) => Some(language),
            _ => None,
        }
    }
}
