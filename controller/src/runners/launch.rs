//! A command that is about to run.

use std::cell::OnceCell;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use testfence_policy::patch::{ENTRY_TAG, FILTERED_TAG, Patch, Place, RUNNER_WORDS, WORD_TAG};
use testfence_policy::runners::{SCRIPT_HEAD_LEN, script_of};

use super::{Changes, VariableChange};
use crate::config::Environment;
use crate::os::{self, Pid, find_program};
use crate::state::install::Installed;
use crate::text;

/// The file that an interpreter will run.
pub struct Script {
    /// Which of the command's words names it.
    pub position: usize,
    pub path: PathBuf,
}

/// The start of a script, which is empty if the file can't be read.
pub(super) fn read_head(script: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(script).and_then(|file| file.take(SCRIPT_HEAD_LEN as u64).read_to_end(&mut head));
    head
}

pub struct Launch<'a> {
    pub words: Vec<String>,
    /// The same words, with every byte kept.
    pub(super) exact_words: Vec<OsString>,
    environment: Vec<(OsString, OsString)>,
    /// Whether the environment lacks the guard's variables, and will stay so unless something else in it changes.
    pub(super) is_filtered: bool,
    /// The process that is starting it.
    pub starter: Pid,
    /// The run's own directory.
    pub run: &'a Path,
    installed: &'a Installed,
    /// Found on first use, and then shared by all the runners of one language.
    pub(super) script: OnceCell<Option<Script>>,
}

impl<'a> Launch<'a> {
    pub fn of_command(command: &Command, inherited: &Environment, run: &'a Path, installed: &'a Installed) -> Self {
        let exact_words = Vec::from_iter([command.get_program()].into_iter().chain(command.get_args()).map(Into::into));
        let mut launch = Self {
            words: exact_words.iter().map(text::of).collect(),
            exact_words,
            environment: Vec::new(),
            is_filtered: false,
            starter: os::own_pid(),
            run,
            installed,
            script: OnceCell::new(),
        };
        // Most commands are no runner, and should not pay for a copy of the environment.
        if launch.names().any(|name| super::trigger_words().any(|runner| runner == name)) {
            let inherited = inherited.iter().filter(|(name, _)| command.get_envs().all(|(set, _)| set != *name));
            let inherited = inherited.map(|(name, value)| (name.to_owned(), value.to_owned()));
            let set = command.get_envs().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
            launch.environment = inherited.chain(set).collect();
        }
        launch
    }

    /// Reads the shim's question about an exec.
    pub fn of_message(message: &[u8], starter: Pid, run: &'a Path, installed: &'a Installed) -> Self {
        let tagged = |tag| message.split(|&byte| byte == 0).filter_map(move |item| item.strip_prefix(&[tag]));
        let pair = |entry: &[u8]| {
            let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
            Some((OsStr::from_bytes(name).into(), OsStr::from_bytes(&value[1..]).into()))
        };
        let words = tagged(WORD_TAG).map(text::of_bytes).collect();
        Self {
            words,
            exact_words: tagged(WORD_TAG).map(|word| OsStr::from_bytes(word).into()).collect(),
            is_filtered: tagged(FILTERED_TAG).next().is_some(),
            environment: tagged(ENTRY_TAG).filter_map(pair).collect(),
            starter,
            run,
            installed,
            script: OnceCell::new(),
        }
    }

    /// The same command, after these changes.
    pub(super) fn with(&self, changes: &Changes) -> Self {
        let is_kept = |name: &OsStr| changes.variables.iter().all(|(changed, _)| name != &**changed);
        let kept = self.environment.iter().filter(|(name, _)| is_kept(name)).cloned();
        let set = changes.variables.iter().filter_map(|(name, value)| Some((name.into(), value.clone()?)));
        let exact_words = changes.words.as_ref().unwrap_or(&self.exact_words).clone();
        Self {
            words: exact_words.iter().map(text::of).collect(),
            exact_words,
            environment: kept.chain(set).collect(),
            script: OnceCell::new(),
            ..*self
        }
    }

    /// The first few words, each without its directory.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.words.iter().take(RUNNER_WORDS).map(|word| word.rsplit('/').next().unwrap_or(word))
    }

    /// The word that names the script, if the program is an interpreter.
    pub fn script_word(&self) -> Option<String> {
        script_of(self.words.iter().map(String::as_bytes)).map(text::of_bytes)
    }

    /// Whether the program itself has one of these names.
    pub fn program_is(&self, names: &[&str]) -> bool {
        self.names().next().is_some_and(|name| names.contains(&name))
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        self.environment.iter().find(|(found, _)| found == name).map(|(_, value)| &**value)
    }

    /// Puts an option in front of those that a variable has, unless it is among them.
    pub fn with_option(&self, name: &'static str, option: &str) -> VariableChange {
        let patch = Patch { name: name.as_bytes(), value: option.as_bytes(), place: Place::Front(b' ') };
        let current = self.variable(name);
        let patched = patch.mend(current.map(text::bytes)).map(|pieces| OsString::from_vec(pieces.concat()));
        (name, patched.or_else(|| current.map(Into::into)))
    }

    /// Where one of the files of `adapters/` is.
    pub fn adapter(&self, name: &str) -> Result<String, String> {
        self.installed.adapter(name).map(text::of).map_err(|cause| format!("its files can't be put in place: {cause}"))
    }

    pub fn directory(&self) -> Option<PathBuf> {
        os::working_directory(self.starter)
    }

    /// The file that a word names, with no symlink in its path.
    pub fn file(&self, word: impl AsRef<Path>) -> Option<PathBuf> {
        self.directory()?.join(word).canonicalize().ok().filter(|path| path.is_file())
    }

    /// The file of the command's own program. Where its environment has no `PATH` that leads there, the starter's did.
    pub fn executable(&self) -> Option<PathBuf> {
        let word = self.words.first()?;
        self.program(word).or_else(|| {
            let environment = os::environment(self.starter).ok()?;
            let path = environment.iter().find_map(|entry| entry.strip_prefix(b"PATH="))?;
            self.file(find_program(word.as_ref(), Some(OsStr::from_bytes(path)), &self.directory()?)?)
        })
    }

    /// The file of a program, which may be on `PATH`.
    pub fn program(&self, word: &str) -> Option<PathBuf> {
        self.file(find_program(word.as_ref(), self.variable("PATH"), &self.directory()?)?)
    }
}
