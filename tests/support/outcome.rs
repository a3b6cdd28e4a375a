//! What a command did, and assertions on it. Every failure shows the command and its output.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use super::World;

/// A finished command.
pub struct Outcome {
    pub command: Vec<String>,
    /// The exit status, or 128+N after signal N.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    /// The text of the JSON report, if one was written.
    pub json: Option<String>,
}

/// The fields that every JSON report has.
#[derive(Debug, Deserialize)]
pub struct Report {
    pub version: u32,
    pub run_id: String,
    pub command: Vec<String>,
    pub exit_status: i32,
    pub lanes: Vec<String>,
    pub peak_memory_bytes: u64,
    pub unguarded: Vec<Unguarded>,
    pub leaks: Vec<Leak>,
}

#[derive(Debug, Deserialize)]
pub struct Unguarded {
    pub what: String,
    pub why: String,
}

#[derive(Debug, Deserialize)]
pub struct Leak {
    pub kind: String,
    pub call: String,
    pub target: String,
    pub database: Option<String>,
    pub locus: Option<String>,
    pub rule: String,
    pub test: Option<String>,
    pub processes: Vec<Process>,
    pub count: u64,
    pub blocked: bool,
    #[serde(default)]
    pub diverted: bool,
}

#[derive(Debug, Deserialize)]
pub struct Process {
    pub pid: u32,
    pub argv: Vec<String>,
}

impl Report {
    #[track_caller]
    pub fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_else(|error| panic!("bad report: {error}\n{json}"))
    }
}

impl Outcome {
    #[track_caller]
    pub fn report(&self) -> Report {
        Report::parse(self.report_text())
    }

    /// The whole JSON report, for the fields that not every report has.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(self.report_text()).unwrap()
    }

    #[track_caller]
    pub fn report_text(&self) -> &str {
        let Some(json) = &self.json else {
            panic!("no report was written{self}");
        };
        json
    }

    #[track_caller]
    pub fn assert_status(&self, status: i32) -> &Self {
        assert_eq!(self.status, status, "wrong exit status{self}");
        self
    }

    #[track_caller]
    pub fn assert_failed(&self) -> &Self {
        assert_ne!(self.status, 0, "the command should have failed{self}");
        self
    }

    /// Standard output is exactly this, except for trailing white space.
    #[track_caller]
    pub fn assert_stdout(&self, text: &str) -> &Self {
        assert_eq!(self.stdout.trim_end(), text, "wrong output{self}");
        self
    }

    #[track_caller]
    pub fn assert_stdout_has(&self, text: &str) -> &Self {
        assert!(self.stdout.contains(text), "no {text:?} in stdout{self}");
        self
    }

    #[track_caller]
    pub fn assert_stderr_has(&self, text: &str) -> &Self {
        assert!(self.stderr.contains(text), "no {text:?} in stderr{self}");
        self
    }

    /// The command succeeded, and nothing leaked.
    #[track_caller]
    pub fn assert_clean(&self) -> &Self {
        assert!(self.report().leaks.is_empty(), "false alarm{self}");
        self.assert_status(0)
    }

    /// The report has exactly one entry, which is returned.
    #[track_caller]
    pub fn only_leak(&self) -> Leak {
        let mut leaks = self.report().leaks;
        assert_eq!(leaks.len(), 1, "wrong number of leaks{self}");
        leaks.remove(0)
    }

    /// The run failed, and its only leak is this one, which is returned.
    #[track_caller]
    pub fn assert_leak(&self, kind: &str, target: &str) -> Leak {
        let leak = self.assert_failed().only_leak();
        assert_eq!((&*leak.kind, &*leak.target), (kind, target), "wrong leak{self}");
        leak
    }

    /// As [`Self::assert_leak`], and the report says that the call was refused.
    #[track_caller]
    pub fn assert_blocked(&self, kind: &str, target: &str) -> Leak {
        let leak = self.assert_leak(kind, target);
        assert!(leak.blocked, "the leak went through{self}");
        leak
    }

    /// The run failed, and its only leak is a refused use of this database, which is returned.
    #[track_caller]
    pub fn assert_database_leak(&self, database: &str) -> Leak {
        let leak = self.assert_failed().only_leak();
        assert_eq!((&*leak.kind, leak.database.as_deref(), leak.blocked), ("connect", Some(database), true), "{self}");
        leak
    }

    /// Each leak's test, or else `nobody`, and its database, sorted.
    #[track_caller]
    pub fn assert_databases_blamed(&self, expected: &[(&str, &str)]) -> &Self {
        let leaks = self.report().leaks;
        let pairs =
            leaks.iter().map(|leak| (leak.test.as_deref().unwrap_or("nobody"), leak.database.as_deref().unwrap_or("")));
        let mut pairs = Vec::from_iter(pairs);
        pairs.sort();
        assert_eq!(pairs, expected, "{self}");
        self
    }

    /// The targets of all the leaks, sorted.
    #[track_caller]
    pub fn targets(&self) -> Vec<String> {
        let mut targets: Vec<_> = self.report().leaks.into_iter().map(|leak| leak.target).collect();
        targets.sort();
        targets
    }

    /// Each leak's target, less the home, and its test or else `nobody`, sorted.
    #[track_caller]
    pub fn blamed(&self, world: &World) -> Vec<(String, String)> {
        let pair =
            |leak: Leak| (leak.target.replace(&world.path("~/"), ""), leak.test.unwrap_or_else(|| "nobody".into()));
        let mut pairs = Vec::from_iter(self.report().leaks.into_iter().map(pair));
        pairs.sort();
        pairs
    }

    #[track_caller]
    pub fn assert_blamed(&self, world: &World, expected: &[(&str, &str)]) -> &Self {
        let blamed = self.blamed(world);
        assert_eq!(Vec::from_iter(blamed.iter().map(|(target, test)| (&**target, &**test))), expected, "{self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "\n--- {:?} exited with {}", self.command, self.status)?;
        for (name, text) in [("stdout", &self.stdout), ("stderr", &self.stderr)] {
            write!(f, "--- {name}\n{text:.6000}")?;
        }
        Ok(())
    }
}
