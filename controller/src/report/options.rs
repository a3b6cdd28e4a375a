//! The flags that say where a report goes.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, ArgMatches, Command, ValueHint};
use serde::{Deserialize, Serialize};

use super::formats::{FORMATS, Format};
use crate::config::Settings;

// `start` stores these for `stop`. Paths are `OsString`s, because serde takes no `PathBuf` that is not UTF-8.
// A doc comment here would replace the description of each command that has these options.
#[derive(clap::Args, Clone, Default, Serialize, Deserialize)]
#[group(id = "reports")]
#[command(next_help_heading = "Reports")]
pub struct Options {
    #[command(flatten)]
    pub files: ReportFiles,
    /// Known leaks, which are still guarded against and listed, but fail nothing
    #[arg(long, value_name = "FILE", value_parser = path_parser(), value_hint = ValueHint::FilePath)]
    pub baseline: Option<OsString>,
    /// Add this run's leaks to the baseline, and drop its stale entries
    #[arg(long)]
    pub update_baseline: bool,
    /// Update the baseline from a run of the whole suite, and also drop the entries that nothing matched
    #[arg(long)]
    #[serde(default)]
    pub prune_baseline: bool,
}

impl Options {
    pub fn writes_baseline(&self) -> bool {
        self.update_baseline || self.prune_baseline
    }

    /// The same options with absolute paths, so that they work from any directory.
    pub fn anchored(&self, cwd: &Path) -> Self {
        let mut anchored = self.clone();
        for path in anchored.files.0.values_mut().filter(|path| *path == "-") {
            *path = "/dev/stdout".into();
        }
        for path in anchored.files.0.values_mut().chain(&mut anchored.baseline) {
            *path = cwd.join(&*path).into();
        }
        anchored
    }

    /// These options, with the baseline that the policy file names if they have none.
    pub fn or_baseline_of(&self, settings: &Settings) -> Self {
        self.clone().or(Self { baseline: settings.baseline.clone().map(Into::into), ..Self::default() })
    }

    /// These options, falling back on `earlier` for those that are not given.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            files: ReportFiles(earlier.files.0.into_iter().chain(self.files.0).collect()),
            baseline: self.baseline.or(earlier.baseline),
            update_baseline: self.update_baseline || earlier.update_baseline,
            prune_baseline: self.prune_baseline || earlier.prune_baseline,
        }
    }
}

/// Refuses an empty path, as clap does for a `PathBuf`.
fn path_parser() -> impl clap::builder::TypedValueParser<Value = OsString> {
    clap::builder::TypedValueParser::map(clap::builder::PathBufValueParser::new(), OsString::from)
}

/// The file for each format that was asked for, by its flag.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReportFiles(BTreeMap<String, OsString>);

impl ReportFiles {
    pub fn iter(&self) -> impl Iterator<Item = (&'static Format, &Path)> {
        FORMATS.iter().filter_map(|format| Some((format, Path::new(self.0.get(format.flag)?))))
    }
}

impl clap::Args for ReportFiles {
    fn augment_args(command: Command) -> Command {
        command.args(FORMATS.iter().map(|format| {
            let help = format!("Write {}; {{run_id}} in FILE is filled in", format.description);
            Arg::new(format.flag)
                .long(format.flag)
                .value_name("FILE")
                .value_parser(path_parser())
                .value_hint(ValueHint::FilePath)
                .help(help)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ReportFiles {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |format: &Format| Some((format.flag.to_owned(), matches.get_one::<OsString>(format.flag)?.clone()));
        Ok(Self(FORMATS.iter().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}
