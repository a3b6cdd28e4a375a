//! Turns off the result cache and the daemon of a launcher such as turbo, nx or Gradle.
//!
//! A replayed pass runs nothing, and so hides every leak. A task can also pass although it leaked, where the leak has no
//! test's name. So a launcher must neither read nor write such results. `rules/tools/task-runners.toml` says how.
//!
//! Variables are only lent to the launcher. The programs that it starts get them back as the user had them.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use testfence_policy::patch::{LENT_VARIABLE, RUNS_VARIABLE};

use super::{Changes, Launch, Starter};
use crate::rules::tools::{Command, TOOLS, Uncached};
use crate::state::install::publish;
use crate::{os, text};

const NODE_OPTIONS: &str = "NODE_OPTIONS";

/// [`LENT_VARIABLE`] holds these, as JSON, by each variable's name.
#[derive(Serialize, Deserialize)]
struct Loan {
    lent: Option<String>,
    original: Option<String>,
}

type Loans = BTreeMap<String, Loan>;

/// The names of the launchers' programs.
pub fn trigger_words() -> impl Iterator<Item = &'static str> {
    TOOLS.values().filter(|tool| !tool.uncached.is_empty()).flat_map(|tool| &tool.programs).map(String::as_str)
}

/// Gives back the variables that were lent to a launcher above this command.
pub fn take_back(launch: &Launch, starter: &Starter, changes: &mut Changes) {
    let record = launch.variable(LENT_VARIABLE);
    if record.is_some() {
        changes.set(LENT_VARIABLE, None);
    }
    let mut loans = record.and_then(|record| serde_json::from_slice::<Loans>(text::bytes(record)).ok());
    // A launcher that filters the environment may pass on its own variables, but not the record of them.
    if loans.is_none() && (record.is_some() || launch.variable(RUNS_VARIABLE).is_none()) {
        loans = starter.chain().iter().find_map(|&pid| loans_of(pid)).filter(|_| !starter.may_be_a_test());
    }
    for (name, Loan { lent, original }) in loans.unwrap_or_default() {
        let current = launch.variable(&name).map(text::of);
        if current == lent {
            changes.set(&name, original.map(Into::into));
        } else if let Some(current) = current.filter(|_| name == NODE_OPTIONS) {
            // The launcher or a package manager has added options of its own.
            let preload = lent.as_deref().and_then(|options| options.split(' ').next()).unwrap_or_default();
            let rest = current.replacen(preload, "", 1);
            changes.set(&name, Some(rest.trim().into()));
        }
    }
}

fn loans_of(pid: os::Pid) -> Option<Loans> {
    let environment = os::environment(pid).ok()?;
    let record =
        environment.iter().find_map(|entry| entry.strip_prefix(LENT_VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    serde_json::from_slice(record).ok()
}

/// Does nothing unless the command is such a launcher.
pub fn turn_off(launch: &Launch, starter: &Starter, changes: &mut Changes) {
    let command = Command::new(launch.words.clone(), None);
    let mut launchers = TOOLS.iter().filter(|(_, tool)| !tool.uncached.is_empty() && tool.is(&command));
    let Some((name, uncached)) =
        launchers.find_map(|(name, tool)| Some((name, tool.uncached.iter().find(|way| applies(way, launch))?)))
    else {
        return;
    };
    if starter.may_be_a_test() {
        return log::debug!("launcher: a test starts {name}, which is left as it is");
    }
    log::debug!("launcher: process {} starts {name}, whose cached results are turned off", launch.starter);
    changes.keeps_guard = true;
    let words = uncached.rewrite(&launch.exact_words, launch.adapter("launchers").unwrap_or_default().as_str());
    if words != launch.exact_words {
        changes.words = Some(words);
    }

    let set = uncached.set.iter().map(|(name, value)| (name.as_str(), Some(value.clone())));
    let mut lent = Vec::from_iter(set.chain(uncached.unset.iter().map(|name| (name.as_str(), None))));
    // Only the shim can take the preload back, and keep it from the tasks.
    if let (Some(script), Some(shim)) = (&uncached.node_preload, starter.shim) {
        match write_preload(launch, script, shim) {
            Ok(path) => {
                let theirs = launch.variable(NODE_OPTIONS).map(text::of).unwrap_or_default();
                lent.push((NODE_OPTIONS, Some(format!("--require={path} {theirs}").trim_end().to_owned())));
            }
            Err(why) => log::debug!("launcher: it gets no preload: {why}"),
        }
    }
    lend(lent, launch, changes);
}

fn lend(variables: Vec<(&str, Option<String>)>, launch: &Launch, changes: &mut Changes) {
    let mut loans = Loans::new();
    for (name, lent) in variables {
        let original = launch.variable(name).map(text::of);
        changes.set(name, lent.clone().map(OsString::from));
        loans.insert(name.to_owned(), Loan { lent, original });
    }
    if !loans.is_empty() {
        changes.set(LENT_VARIABLE, serde_json::to_string(&loans).ok().map(Into::into));
    }
}

fn applies(uncached: &Uncached, launch: &Launch) -> bool {
    let is_old_enough = |limit| npm_version(launch).is_some_and(|version| version < limit);
    let is_program = uncached.program.as_ref().is_none_or(|program| launch.program_is(&[program]));
    is_program && uncached.applies_to(&launch.words) && uncached.below_version.is_none_or(is_old_enough)
}

/// The major and minor version of the npm package whose `bin` folder has the command's program or script.
fn npm_version(launch: &Launch) -> Option<[u32; 2]> {
    let scripts = launch.words.iter().skip(1).take(3).filter_map(|word| launch.file(word));
    let mut files = launch.executable().into_iter().chain(scripts);
    let file = files.find(|file| file.components().any(|part| part.as_os_str() == "node_modules"))?;
    let manifest: serde_json::Value =
        serde_json::from_slice(&fs::read(file.parent()?.with_file_name("package.json")).ok()?).ok()?;
    let mut numbers = manifest["version"].as_str()?.split('.').map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??])
}

/// Writes a script that calls one of `adapters/launchers` with what it needs to know of this run. Returns its path.
fn write_preload(launch: &Launch, script: &str, shim: &Path) -> Result<String, String> {
    let runs = launch.variable(RUNS_VARIABLE).map_or_else(|| text::of(launch.run), text::of);
    let guard = serde_json::json!({ "preloadVariable": os::PRELOAD_VARIABLE, "shim": text::of(shim), "runs": runs });
    let path = launch.run.join(script);
    let script = serde_json::Value::from(launch.adapter(&format!("launchers/{script}"))?);
    let source = format!("require({script})({guard});\n");
    publish(&path, source.as_bytes(), 0o644).map_err(|cause| cause.to_string())?;
    Ok(text::of(path))
}
