//! What the user asked for: the file, the variables and the flags, merged.

pub mod defaults;
pub mod dotenv;
pub mod env_table;
mod environment;
mod exceptions;
pub mod file;
mod load;
mod options;
pub mod pattern;
mod personal;
pub mod project;
pub mod run;
mod source;
pub mod wildcards;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use defaults::SecondSet;
use defaults::Set;
use env_table::EnvTable;
pub use environment::{CommandEnvironment, Environment};
pub use exceptions::Exception;
use file::File;
use load::Files;
pub use load::{FILE_NAME, MAX_LEN as MAX_POLICY_LEN, PYPROJECT};
pub use options::Options;
use personal::Personal;
use project::Project;
pub use run::RunOptions;
use run::RunSettings;
pub use source::Source;

use crate::config::pattern::{ExpandError, Expanded};
use crate::error::{Error, Result};
use crate::model::{Mode, ShadowMethod};
use crate::text;

/// Where a rule came from.
#[derive(Clone, Debug)]
pub enum Origin {
    BuiltIn,
    /// A file, and an offset in it.
    File(Arc<Source>, usize),
    Flag(&'static str),
}

impl Origin {
    pub fn is_user(&self) -> bool {
        !matches!(self, Self::BuiltIn)
    }

    /// Whether it is the user's own policy file, and not a project's.
    pub fn is_personal(&self) -> bool {
        matches!(self, Self::File(source, _) if source.is_personal)
    }

    /// An error that shows where the wrong value is.
    pub fn error(&self, cause: impl fmt::Display) -> Error {
        match self {
            Self::File(source, offset) => source.error(*offset, cause),
            other => Error::own(format!("{other}: {cause}")),
        }
    }

    /// The directory that a relative path starts from.
    pub fn directory<'a>(&'a self, project: &'a Project) -> &'a Path {
        match self {
            Self::BuiltIn => &project.root,
            _ if self.is_personal() => &project.root,
            Self::File(source, _) => source.path.parent().unwrap_or(&project.root),
            Self::Flag(_) => &project.cwd,
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::BuiltIn => out.write_str("built in"),
            Self::File(source, offset) => write!(out, "{}:{}", text::of(&source.path), source.line(*offset)),
            Self::Flag(name) => write!(out, "--{name}"),
        }
    }
}

/// One item of a list, as it was written.
#[derive(Clone, Debug)]
pub struct Entry {
    pub text: OsString,
    pub origin: Origin,
}

impl Entry {
    /// The entry with `~` and its variables expanded. `None` if one of its variables is unset.
    pub fn expanded(&self, project: &Project) -> Result<Option<Expanded>> {
        match Expanded::new(text::bytes(&self.text), project.home(), &project.environment) {
            Ok(expanded) => Ok(Some(expanded)),
            Err(ExpandError::Unset) => Ok(None),
            Err(ExpandError::Invalid(cause)) => Err(self.origin.error(cause)),
        }
    }

    /// The entry as an absolute path, with no character taken as a glob. `None` if one of its variables is unset.
    pub fn path(&self, project: &Project) -> Result<Option<PathBuf>> {
        Ok(self.expanded(project)?.map(|expanded| self.origin.directory(project).join(text::path(&expanded.bytes()))))
    }
}

/// The `live` and `allow` lists of one section of the policy.
#[derive(Clone, Default)]
pub struct Lists {
    pub live: Vec<Entry>,
    pub allow: Vec<Entry>,
}

#[derive(Clone)]
pub struct Settings {
    pub project: Project,
    pub file: Option<PathBuf>,
    /// The user's own file, whose `live` entries are in the lists too.
    pub personal_file: Option<PathBuf>,
    pub mode: Mode,
    pub shadow: ShadowMethod,
    pub write: Lists,
    pub read: Lists,
    pub exec: Lists,
    pub connect: Lists,
    pub exceptions: Vec<Exception>,
    pub second_set: SecondSet,
    /// Whether an option or a key has chosen the set of defaults.
    pub has_chosen_set: bool,
    pub protect_checkout: bool,
    pub protect_data: bool,
    /// Credentials may not be read, and other tools' caches are live.
    pub strict: bool,
    pub offline: bool,
    pub allow_io_uring: bool,
    /// The baseline that the file names.
    pub baseline: Option<PathBuf>,
    pub env: EnvTable,
    pub run: RunSettings,
}

impl Settings {
    pub fn load(options: &Options, environment: &Environment) -> Result<Self> {
        Self::for_project(options, Project::find(environment)?)
    }

    pub fn for_project(options: &Options, project: Project) -> Result<Self> {
        let files = Files::find(options.config.as_deref(), &project)?;
        let personal = Personal::find(&project)?;
        // An option beats the file, also where it stands for several settings.
        let hermetic_option = options.hermetic.filter(|&is_on| is_on);
        let hermetic = options.hermetic.or(files.value(|file| file.hermetic)).unwrap_or(false);
        let strict_option = options.strict.or(hermetic_option);
        let strict = strict_option.or(files.value(|file| file.strict)).unwrap_or(hermetic);
        let set = options.defaults.or(hermetic_option.and(Some(Set::Second))).or(files.value(|file| file.defaults));
        let part_of_strict = |option: Option<bool>, key: fn(&File) -> Option<bool>| {
            option.or(strict_option.filter(|&is_on| is_on)).or(files.value(key))
        };
        let part_of_hermetic =
            |key: fn(&File) -> Option<bool>| hermetic_option.or(files.value(key)).unwrap_or(hermetic);
        let mode = options.mode.or(files.value(|file| file.mode)).unwrap_or_default();
        let baseline = files.located(|file| &file.baseline);
        let baseline = baseline.map(|(source, name)| load::named_path(source, name, &project, "the baseline's name"));
        let tables = files.iter().flat_map(|(source, file)| file.test.iter().map(move |table| (source, table)));
        Ok(Self {
            second_set: SecondSet::new(set.or(hermetic.then_some(Set::Second)), &project.environment),
            has_chosen_set: set.is_some() || hermetic,
            protect_data: options.protect_data.unwrap_or(part_of_hermetic(|file| file.write.protect_data)),
            baseline: baseline.transpose()?,
            mode,
            shadow: options.shadow.or(files.value(|file| file.shadow)).unwrap_or_default(),
            write: Lists {
                live: with_flags(
                    [personal.write, files.entries(|file| &file.write.live)].concat(),
                    "live",
                    &options.live,
                ),
                allow: with_flags(files.entries(|file| &file.write.allow), "allow", &options.allow),
            },
            read: Lists {
                live: with_flags(
                    [personal.read, files.entries(|file| &file.read.live)].concat(),
                    "live-read",
                    &options.live_read,
                ),
                allow: with_flags(files.entries(|file| &file.read.allow), "allow-read", &options.allow_read),
            },
            exec: Lists {
                live: with_flags(
                    [personal.exec, files.entries(|file| &file.exec.live)].concat(),
                    "live-exec",
                    &options.live_exec,
                ),
                allow: with_flags(files.entries(|file| &file.exec.allow), "allow-exec", &options.allow_exec),
            },
            connect: Lists {
                live: with_flags(
                    [personal.connect, files.entries(|file| &file.connect.live)].concat(),
                    "live-connect",
                    &options.live_connect,
                ),
                allow: with_flags(files.entries(|file| &file.connect.allow), "allow-connect", &options.allow_connect),
            },
            exceptions: tables.map(|(source, table)| Exception::of_table(table, source)).collect::<Result<_>>()?,
            protect_checkout: part_of_strict(options.protect_checkout, |file| file.write.protect_checkout)
                .unwrap_or(strict),
            strict,
            // A suite that gets past its first refusal reaches calls that it has never made before.
            offline: part_of_strict(options.offline, |file| file.connect.offline)
                .unwrap_or(strict || mode == Mode::Shadow),
            allow_io_uring: options.allow_io_uring.or(files.value(|file| file.allow_io_uring)).unwrap_or(false),
            env: EnvTable::of_files(&files, &project)?,
            run: RunSettings {
                isolate: part_of_hermetic(|file| file.isolate.enabled),
                drop_secrets: part_of_hermetic(|file| file.env.drop_secrets),
                ..RunSettings::of_files(&files)?
            },
            file: files.iter().next_back().map(|(source, _)| source.path.clone()),
            personal_file: personal.path,
            project,
        })
    }

    /// The positions of the exceptions that are for this test.
    pub fn exceptions_for(&self, test: &str) -> Vec<usize> {
        (0..self.exceptions.len()).filter(|&position| self.exceptions[position].is_for(test)).collect()
    }
}

/// The files' entries followed by the flag's: a flag adds to a list, and never replaces it.
fn with_flags(mut entries: Vec<Entry>, flag: &'static str, from_flags: &[OsString]) -> Vec<Entry> {
    entries.extend(from_flags.iter().map(|text| Entry { text: text.clone(), origin: Origin::Flag(flag) }));
    entries
}
