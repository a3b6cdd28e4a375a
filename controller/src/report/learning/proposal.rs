//! The policy that `testfence learn` proposes: the present file, with the few keys that keep a leaking suite harmless.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, TableLike, Value};

use crate::config::{FILE_NAME, MAX_POLICY_LEN, PYPROJECT, Settings, Source, pattern};
use crate::error::{Context, Error, Result};
use crate::model::{Kind, Leak, Mode};
use crate::report::terminal::entry;
use crate::text::{self, counted, printable};

const WANTED_HEADING: &str = "# The tests also tried these, which stay refused. To allow one, add its rule and run `testfence learn --write` again.";
/// The comments name this many things. The baseline has them all.
const MAX_WANTED: usize = 30;

/// The policy file as it was when the run began.
pub struct PolicyFile {
    pub path: PathBuf,
    /// `None` if there is no file yet.
    pub text: Option<String>,
    /// What the file says by itself, with no option.
    has_shadow_mode: bool,
    has_chosen_set: bool,
    pub baseline: Option<PathBuf>,
}

impl PolicyFile {
    /// `settings` must come from the files alone.
    pub fn read(settings: &Settings) -> Result<Self> {
        let project = &settings.project;
        let folder = if project.exists() { &project.root } else { &project.cwd };
        let source = settings.file.as_ref().map(|path| Source::read(path, MAX_POLICY_LEN)).transpose()?;
        Ok(Self {
            path: settings.file.clone().unwrap_or_else(|| folder.join(FILE_NAME)),
            text: source.map(|source| source.text),
            has_shadow_mode: settings.mode == Mode::Shadow,
            has_chosen_set: settings.has_chosen_set,
            baseline: settings.baseline.clone(),
        })
    }

    /// A long run leaves time to edit the file, and that edit must not be lost.
    pub fn check_unchanged(&self) -> Result<()> {
        let source = self.path.exists().then(|| Source::read(&self.path, MAX_POLICY_LEN)).transpose()?;
        match source.map(|source| source.text) == self.text {
            true => Ok(()),
            false => Err(Error::own(format!("{} changed during the run, and was left as it is", text::of(&self.path)))),
        }
    }

    /// The file's new text. A suite with no leak needs neither shadow mode nor a baseline.
    pub fn proposed(&self, set: i64, baseline: Option<&Path>, leaks: &[Leak]) -> Result<String> {
        let name = text::of(&self.path);
        let old = self.text.as_deref().unwrap_or_default();
        let mut document: DocumentMut = old.parse().context(format_args!("edit {name}"))?;
        let policy = match self.path.ends_with(PYPROJECT) {
            true => &mut document["tool"]["testfence"],
            false => document.as_item_mut(),
        };
        // A table on one line can hold no comment.
        let takes_comments = policy.as_table().is_some_and(|table| !table.is_dotted());
        let policy =
            policy.as_table_like_mut().ok_or_else(|| Error::own(format!("{name} has no table for the policy")))?;
        let mut set_key =
            |key, value: Value, comment: &str| set_key(policy, key, value, takes_comments.then_some(comment));
        if !leaks.is_empty() && !self.has_shadow_mode {
            set_key("mode", "shadow".into(), "a live write succeeds, on a private copy");
        }
        if !self.has_chosen_set {
            set_key("defaults", set.into(), "the built-in rules that are enforced, in CI too");
        }
        if let Some(path) = baseline.filter(|path| Some(*path) != self.baseline.as_deref()) {
            let beside_file = self.path.parent().and_then(|folder| path.strip_prefix(folder).ok());
            let spelled = text::of_bytes(&pattern::escape(beside_file.unwrap_or(path)));
            set_key("baseline", spelled.into(), "these leaks fail nothing, and a new one fails its test");
        }
        let mut new = document.to_string();
        add_wanted(&mut new, leaks);
        // toml_edit writes its own line endings.
        Ok(if old.contains("\r\n") { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new })
    }
}

/// A key that is there keeps its place and its comments.
fn set_key(table: &mut dyn TableLike, key: &str, mut value: Value, comment: Option<&str>) {
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => {
            value.decor_mut().set_suffix(comment.map(|comment| format!(" # {comment}")).unwrap_or_default());
            table.insert(key, Item::Value(value));
        }
    }
}

/// Adds a comment for each live thing that has no copy, unless the file has that comment already.
fn add_wanted(policy: &mut String, leaks: &[Leak]) {
    let mut wanted = BTreeMap::<String, (&Leak, BTreeSet<_>)>::new();
    for leak in leaks.iter().filter(|leak| !leak.diverted) {
        wanted.entry(heading(leak)).or_insert((leak, BTreeSet::new())).1.extend(&leak.test);
    }
    let mut comments = String::new();
    for (heading, (leak, tests)) in wanted.iter().take(MAX_WANTED).filter(|(heading, _)| !policy.contains(*heading)) {
        let first = tests.first().map_or_else(|| printable(&entry::name_of(leak)), |test| printable(test));
        let others =
            if tests.len() > 1 { format!(" and {}", counted(tests.len() - 1, "other test")) } else { String::new() };
        let advice = match &leak.fix_toml {
            Some(rule) => rule.replace('\n', " "),
            None => leak.fix.to_string(),
        };
        comments += &format!("{heading} {first}{others}\n#     {}\n", printable(&advice));
    }
    if comments.is_empty() {
        return;
    }
    if !policy.is_empty() && !policy.ends_with('\n') {
        policy.push('\n');
    }
    if !policy.contains(WANTED_HEADING) {
        *policy += &format!("\n{WANTED_HEADING}\n");
    }
    *policy += &comments;
}

/// It must read the same on another machine, and in the next run.
fn heading(leak: &Leak) -> String {
    let target = match &leak.host {
        Some(host) if &*leak.action == "lookup" => host,
        _ if leak.kind == Kind::Signal => "a process outside the run",
        _ => &leak.portable_target,
    };
    printable(&format!("#   {} {}, by", leak.kind, entry::with_database(target.to_owned(), leak.database.as_deref())))
}
