//! `auto` takes the options of `run`, and passes them on to each run that it starts.

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, FromArgMatches};

use crate::cli::commands::run;
use crate::config::pattern;
use crate::error::{Context, Error, Result};
use crate::text;

pub struct Options {
    pub run: run::Options,
    flags: Vec<Flag>,
}

/// One option, as it was given.
struct Flag {
    long: String,
    /// As the help has it, such as `FILE`.
    value_name: String,
    value: Option<OsString>,
}

impl Options {
    /// The options as words that mean the same in any working directory.
    pub fn flags_from_anywhere(&self) -> Result<Vec<OsString>> {
        for (format, file) in self.run.reports.files.iter() {
            if !text::of(file).contains("{run_id}") && file != Path::new("-") && !file.starts_with("/dev") {
                return Err(Error::own(format!(
                    "each runner would overwrite the last one's report; put {{run_id}} in the name after --{}",
                    format.flag
                )));
            }
            let is_missing =
                |folder: &&Path| !Path::new(".").join(folder).is_dir() && !text::of(folder).contains("{run_id}");
            if let Some(folder) = file.parent().filter(is_missing) {
                return Err(Error::own(format!(
                    "--{}: there is no folder {}; make it first",
                    format.flag,
                    text::of(folder)
                )));
            }
        }
        self.flags.iter().map(Flag::word).collect()
    }
}

impl Flag {
    fn word(&self) -> Result<OsString> {
        let mut word = OsString::from(format!("--{}", self.long));
        let Some(value) = &self.value else { return Ok(word) };
        let cwd = || std::env::current_dir().context("find the working directory");
        word.push("=");
        match (&*self.value_name, text::bytes(value)) {
            ("FILE", b"-") | ("PATH", [] | [b'~' | b'$', ..]) => word.push(value),
            ("FILE", _) => word.push(cwd()?.join(value)),
            ("PATH", _) => word.push(text::path(&pattern::escape(&cwd()?)).join(value)),
            _ => word.push(value),
        }
        Ok(word)
    }
}

impl Args for Options {
    fn augment_args(command: Command) -> Command {
        let help = "The command to run unguarded, and its arguments";
        run::Options::augment_args(command).mut_arg("command", |argument| argument.help(help))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Options {
    fn from_arg_matches(matches: &ArgMatches) -> std::result::Result<Self, clap::Error> {
        let mut flags = Vec::new();
        for option in run::Options::augment_args(Command::new("run")).get_arguments() {
            let id = option.get_id().as_str();
            let Some(long) = option.get_long().filter(|_| matches.value_source(id) == Some(ValueSource::CommandLine))
            else {
                continue;
            };
            let value_name = option.get_value_names().map(|names| names[0].to_string()).unwrap_or_default();
            flags.extend(matches.get_raw(id).into_iter().flatten().map(|value| Flag {
                long: long.to_owned(),
                value_name: value_name.clone(),
                value: option.get_action().takes_values().then(|| value.to_owned()),
            }));
        }
        Ok(Self { run: run::Options::from_arg_matches(matches)?, flags })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> std::result::Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|options| *self = options)
    }
}
