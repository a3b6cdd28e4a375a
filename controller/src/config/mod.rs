//! What the user asked for: the file, the variables and the flags, merged.

mod defaults;
pub mod dotenv;
pub mod env_table;
mod environment;
pub mod file;
mod load;
mod options;
pub mod pattern;
pub mod project;
pub mod run;
pub mod wildcards;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use defaults::SecondSet;
use defaults::Set;
use env_table::EnvTable;
pub use environment::{CommandEnvironment, Environment};
pub use load::{FILE_NAME, Source};
pub use options::Options;
use project::Project;
pub use run::RunOptions;
use run::RunSettings;
use toml::Spanned;

use crate::config::pattern::{ExpandError, Expanded};
use crate::error::{Error, Result};
use crate::model::Mode;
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
    pub mode: Mode,
    pub write: Lists,
    pub read: Lists,
    pub exec: Lists,
    pub connect: Lists,
    pub second_set: SecondSet,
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
        let (source, file) = load::find(options.config.as_deref(), &project)?.unzip();
        let file = file.unwrap_or_default();
        let source = source.as_ref();
        // An option beats the file, also where it stands for several settings.
        let hermetic_option = options.hermetic.filter(|&is_on| is_on);
        let hermetic = options.hermetic.unwrap_or(file.hermetic);
        let strict_option = options.strict.or(hermetic_option);
        let strict = strict_option.or(file.strict).unwrap_or(hermetic);
        let set = options.defaults.or(hermetic_option.and(Some(Set::Second))).or(file.defaults);
        let part_of_strict = |option: Option<bool>, key: Option<bool>| {
            option.or(strict_option.filter(|&is_on| is_on)).or(key).unwrap_or(strict)
        };
        let part_of_hermetic = |key: Option<bool>| hermetic_option.or(key).unwrap_or(hermetic);
        let baseline = source.zip(file.baseline.as_ref()).map(|(source, name)| baseline_path(source, name, &project));
        Ok(Self {
            second_set: SecondSet::new(set.or(hermetic.then_some(Set::Second)), &project.environment),
            protect_data: options.protect_data.unwrap_or(part_of_hermetic(file.write.protect_data)),
            baseline: baseline.transpose()?,
            mode: options.mode.or(file.mode).unwrap_or_default(),
            write: Lists {
                live: merged(source, &file.write.live, "live", &options.live),
                allow: merged(source, &file.write.allow, "allow", &options.allow),
            },
            read: Lists {
                live: merged(source, &file.read.live, "live-read", &options.live_read),
                allow: merged(source, &file.read.allow, "allow-read", &options.allow_read),
            },
            exec: Lists {
                live: merged(source, &file.exec.live, "live-exec", &options.live_exec),
                allow: merged(source, &file.exec.allow, "allow-exec", &options.allow_exec),
            },
            connect: Lists {
                live: merged(source, &file.connect.live, "live-connect", &options.live_connect),
                allow: merged(source, &file.connect.allow, "allow-connect", &options.allow_connect),
            },
            protect_checkout: part_of_strict(options.protect_checkout, file.write.protect_checkout),
            strict,
            offline: part_of_strict(options.offline, file.connect.offline),
            allow_io_uring: options.allow_io_uring.unwrap_or(file.allow_io_uring),
            env: source.map(|source| EnvTable::of_file(&file.env, source, &project)).transpose()?.unwrap_or_default(),
            run: RunSettings {
                isolate: part_of_hermetic(file.isolate.enabled),
                drop_secrets: part_of_hermetic(file.env.drop_secrets),
                ..source.map(|source| RunSettings::of_file(&file, source)).transpose()?.unwrap_or_default()
            },
            file: source.map(|source| source.path.clone()),
            project,
        })
    }
}

fn baseline_path(source: &Arc<Source>, name: &Spanned<String>, project: &Project) -> Result<PathBuf> {
    let entry = Entry { text: name.get_ref().into(), origin: Origin::File(source.clone(), name.span().start) };
    let path = entry.path(project)?.filter(|_| !entry.text.is_empty());
    path.ok_or_else(|| entry.origin.error("the baseline's name is empty, or has a variable that is not set"))
}

/// The file's entries followed by the flag's: a flag adds to a list, and never replaces it.
fn merged<const PORTS: bool>(
    source: Option<&Arc<Source>>,
    from_file: &file::List<PORTS>,
    flag: &'static str,
    from_flags: &[OsString],
) -> Vec<Entry> {
    let from_file = source.into_iter().flat_map(|source| from_file.entries(source));
    let from_flags = from_flags.iter().map(|text| Entry { text: text.clone(), origin: Origin::Flag(flag) });
    from_file.chain(from_flags).collect()
}
