//! Tells the developer's own files from those of tools, of tests and of the run.

use std::io;
use std::path::Path;

use testfence_policy::data::is_settings_name;

use super::{Protection, Scope, sqlite};
use crate::judge::Judge;
use crate::os::{self, IfPresent};
use crate::rules::Role;
use crate::rules::data::{TOOL_NAMES, UnmarkedRoot, is_environment};
use crate::rules::databases::has_test_word;
use crate::text;

const USE_TEMP: &str = "write to a temp directory";
const USE_A_COPY: &str = "give the test a copy, in a temp directory or with the word `test` in its name";
const USE_OWN_FOLDER: &str =
    "give the test a temp directory of its own; if a tool makes this file, list its folder under [write] allow";

impl Judge {
    /// The role of the built-in rule that allows this path, unless a rule of the user's does.
    fn allowed_as(&self, scope: Scope, path: &Path) -> Option<Role> {
        let rules = self.policy.write();
        // What a user has allowed stays allowed under a new default. `--protect-data` is their own choice, so it beats
        // a rule that is only about a folder above the project.
        let is_lifted = scope == Scope::SecondSet && rules.is_allowed_by_user(path);
        rules.find(path).filter(|rule| !rule.origin.is_user() && !is_lifted).map(|rule| rule.role)
    }

    fn in_project<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.policy.settings().project.root).unwrap_or(path)
    }

    /// The protection of a folder in which nothing may be written, not even a new file.
    pub(super) fn live_folder(&self, scope: Scope, path: &Path) -> io::Result<Option<Protection>> {
        let Some(role) = self.allowed_as(scope, path) else { return Ok(None) };
        match (scope, role) {
            (Scope::SecondSet, _) => {
                self.other_worktree(path).map_or_else(|| self.repository_below(path), |found| Ok(Some(found)))
            }
            (Scope::AllThatGitCannotRestore, Role::Project) => self.environment(path),
            _ => Ok(None),
        }
    }

    fn other_worktree(&self, path: &Path) -> Option<Protection> {
        // The project, a temp directory or a shared build folder may lie inside it.
        let is_in = |top: &&_| path.starts_with(top) && Path::starts_with(top, self.policy.write().top_of_rule(path));
        let top = self.policy.data().other_worktrees.iter().map(|top| &**top).find(is_in)?;
        Some(Protection::new(top, "is another worktree of the checkout", USE_TEMP))
    }

    /// The git directory or the `.env` of a repository below a root that is only the working directory.
    fn repository_below(&self, path: &Path) -> io::Result<Option<Protection>> {
        let is_fixture = |root| root == UnmarkedRoot::Package && has_test_word(&text::of(self.in_project(path)));
        if self.policy.data().unmarked_root.is_none_or(is_fixture)
            || self.allowed_as(Scope::SecondSet, path) != Some(Role::Project)
        {
            return Ok(None);
        }
        let git = path.ancestors().find(|above| above.ends_with(".git") && self.in_project(above) != *above);
        let (place, because) = match git {
            Some(git) => (git, "is the git directory of a repository below the working directory"),
            None if path.ends_with(".env") && path.is_file() => {
                (path, "holds the settings of a repository below the working directory")
            }
            None => return Ok(None),
        };
        let is_live = self.is_older_than_run(place)?
            && self.is_older_than_run(&place.with_file_name(".git"))?
            && !self.is_tools_own(Scope::SecondSet, place)?;
        Ok(is_live.then(|| Protection::new(place, because, "run testfence in the project that is being tested")))
    }

    /// The virtualenv or `node_modules` that a path is in, caches aside.
    fn environment(&self, path: &Path) -> io::Result<Option<Protection>> {
        if self.in_project(path).iter().any(|name| TOOL_NAMES.scratch.is_match(name)) {
            return Ok(None);
        }
        for folder in path.ancestors().take_while(|above| self.in_project(above) != *above) {
            if is_environment(folder)? && self.is_older_than_run(folder)? {
                let advice = "install into an environment that the test makes in a temp directory";
                let protection = Protection::new(folder, "holds the project's installed packages", advice);
                return Ok(Some(Protection { only_against_tests: true, ..protection }));
            }
        }
        Ok(None)
    }

    pub(super) fn is_in_unmarked_home(&self, scope: Scope, path: &Path) -> bool {
        scope == Scope::SecondSet
            && self.policy.data().unmarked_root == Some(UnmarkedRoot::Home)
            && self.allowed_as(scope, path) == Some(Role::Project)
    }

    /// The protection of one file from before the run.
    pub(super) fn live_file(&self, scope: Scope, path: &Path) -> io::Result<Option<Protection>> {
        let role = self.allowed_as(scope, path);
        let is_covered = role == Some(Role::Project) || role == Some(Role::Temp) && scope != Scope::SecondSet;
        let entry = if is_covered { path.symlink_metadata().if_present()? } else { None };
        let Some(entry) = entry.filter(|entry| self.is_from_before(path, entry)) else { return Ok(None) };
        if self.is_in_unmarked_home(scope, path) {
            let because = "was in your home before the run, which has no project but the working directory";
            let is_scratch = self.in_project(path).iter().any(|name| TOOL_NAMES.scratch.is_match(name));
            let protection = Protection::new(path, because, "run testfence in the project that is being tested");
            return Ok((!is_scratch).then_some(Protection { role: Role::Home, ..protection }));
        }
        if !entry.is_file() && !entry.is_symlink() {
            return Ok(None);
        }
        let (because, advice) = match scope {
            Scope::SecondSet if has_test_word(&text::of(self.in_project(path))) => return Ok(None),
            Scope::SecondSet if path.file_name().is_some_and(|name| is_settings_name(text::bytes(name))) => {
                ("holds your own settings, and git does not track it", USE_A_COPY)
            }
            Scope::SecondSet if sqlite::is_database(path)? => {
                ("is your own database, and git does not track it", USE_A_COPY)
            }
            Scope::SecondSet => return Ok(None),
            Scope::AllThatGitCannotRestore => ("was there before the run, and git can't restore it", USE_OWN_FOLDER),
        };
        let is_safe = self.is_tools_own(scope, path)?
            || role == Some(Role::Project)
                && self.checkout.tracks(path)?
                && (scope == Scope::SecondSet || !self.checkout.had_changes(path)?);
        Ok((!is_safe).then(|| Protection::new(path, because, advice)))
    }

    /// Whether a path is build output, a tool's scratch file or an installed package, or is in such a folder.
    pub(super) fn is_tools_own(&self, scope: Scope, path: &Path) -> io::Result<bool> {
        let top = self.policy.write().top_of_rule(path);
        let is_temp = self.allowed_as(scope, path) == Some(Role::Temp);
        for step in path.ancestors().take_while(|step| *step != top) {
            let name = step.file_name().unwrap_or_default();
            let is_own = TOOL_NAMES.scratch.is_match(name)
                || is_temp && step.parent() == Some(top) && TOOL_NAMES.in_temp.is_match(name)
                || TOOL_NAMES.output.is_match(name) && !is_temp && self.is_ignored_as_output(scope, path, step)?
                || self.is_marked_as_tools(step)?;
            if is_own {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `folder` holds `path`, and has a name such as `build`. In an ignored `media`, a `tmp` is ignored with the rest.
    fn is_ignored_as_output(&self, scope: Scope, path: &Path, folder: &Path) -> io::Result<bool> {
        if self.policy.settings().project.git_directories.is_empty() {
            return Ok(true);
        }
        let above = folder.parent().filter(|_| scope == Scope::AllThatGitCannotRestore);
        Ok(self.checkout.is_scratch(path, path.is_dir())?
            && !above.map_or(Ok(false), |above| self.checkout.is_scratch(above, true))?)
    }

    fn is_marked_as_tools(&self, folder: &Path) -> io::Result<bool> {
        if os::exists(folder.join("CACHEDIR.TAG"))?
            || os::exists(folder.join("CMakeCache.txt"))?
            || is_environment(folder)?
        {
            self.marked_folders.lock().unwrap().insert(folder.to_owned());
        }
        Ok(self.marked_folders.lock().unwrap().contains(folder))
    }
}
