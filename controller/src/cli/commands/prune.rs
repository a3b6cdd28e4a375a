//! `testfence prune`

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use testfence_policy::wire::TABLE_FILE;

use crate::config::{self, Environment, Settings};
use crate::error::{Error, Result};
use crate::gates::GATES;
use crate::isolate::workspace;
use crate::os;
use crate::rules::Policy;
use crate::state::{files, install};
use crate::text::{self, printable};

#[derive(clap::Args)]
pub struct Options {
    /// List it, and remove nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    policy: config::Options,
}

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    let policy = Policy::new(Settings::load(&options.policy, environment)?)?;
    let is_live = |path: &Path| {
        policy.write().find(path).is_some_and(|rule| rule.is_live())
            || !matches!(policy.write().live_below(path), Ok(None))
            || policy.settings().project.root.starts_with(path)
    };
    let mut leftovers: Vec<_> =
        dead_runs(environment).into_iter().chain(dead_workspaces(environment)).filter(|path| !is_live(path)).collect();
    leftovers.sort();
    leftovers.dedup();

    let (verb, mut status) = (if options.dry_run { "would remove" } else { "removed" }, 0);
    for path in &leftovers {
        match remove_leftover(path, options.dry_run) {
            Ok(items) => {
                for item in items {
                    super::print(&format!("{verb} {}\n", printable(&item)))?;
                }
            }
            Err(cause) => status = Error::own(format!("can't remove {}: {cause}", text::of(path))).print(),
        }
    }
    if leftovers.is_empty() {
        super::print("nothing to remove\n")?;
    }
    Ok(status)
}

/// Returns what was removed. A run's directory stays until its gates have cleaned up, since they need it for that.
fn remove_leftover(path: &Path, dry_run: bool) -> std::io::Result<Vec<String>> {
    let mut items = Vec::new();
    for gate in GATES {
        items.extend((gate.prune)(path, dry_run)?);
    }
    if !dry_run {
        workspace::remove(path)?;
    }
    items.push(text::of(path));
    Ok(items)
}

/// The directories in `parent` that have this prefix, belong to this user and are not symlinks.
fn candidates(parent: &Path, prefix: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let named = entries.filter(move |entry| text::bytes(&entry.file_name()).starts_with(prefix.as_bytes()));
    named.map(|entry| entry.path()).filter(|path| install::is_own(path))
}

/// Whether a controller wrote this file and has exited, which releases its lock.
fn is_abandoned(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|found| found.is_file() && found.len() > 0)
        && File::open(file).is_ok_and(|file| files::lock(&file).is_ok())
}

/// Whether a process still has `text` in a `TESTFENCE_*` variable. Such a run is not over, even if its controller is.
fn is_in_use(text: &[u8]) -> bool {
    let mentions =
        |entry: &Vec<u8>| entry.starts_with(b"TESTFENCE_") && entry.windows(text.len()).any(|part| part == text);
    // If a process can't be inspected, assume that it uses the files, so that they are kept.
    let may_use = |pid| os::environment(pid).map_or(true, |entries| entries.iter().any(mentions));
    os::all_processes().map_or(true, |all| all.into_iter().any(may_use))
}

fn dead_runs(environment: &Environment) -> Vec<PathBuf> {
    let bases = install::bases(environment).filter(|base| install::is_own(base));
    let runs = bases.flat_map(|base| candidates(&base, files::PREFIX));
    runs.filter(|path| is_abandoned(&path.join(TABLE_FILE)) && !is_in_use(text::bytes(path))).collect()
}

fn dead_workspaces(environment: &Environment) -> Vec<PathBuf> {
    let parents = [environment.temp_directory(), "/tmp".into(), "/var/tmp".into()]
        .into_iter()
        .flat_map(|parent| parent.canonicalize());
    let is_dead = |path: &PathBuf| {
        is_abandoned(&path.join(workspace::MARKER))
            && workspace::owner(path).is_some_and(|run_id| !is_in_use(run_id.as_bytes()))
    };
    parents.flat_map(|parent| candidates(&parent, workspace::PREFIX)).filter(is_dead).collect()
}
