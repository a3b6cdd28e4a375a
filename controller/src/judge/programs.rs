//! Verdicts on running a program.

use std::path::Path;

use rustix::fs::{FileType, Stat};
use testfence_policy::call::At;

use super::resolve::Reached;
use super::{Judge, Verdict};
use crate::model::{Caller, Kind, Unguarded};
use crate::rules::{Role, Rule};
use crate::{os, text};

impl Judge {
    pub(super) fn exec(&self, caller: &Caller, at: At) -> Verdict {
        self.reaching(caller, at, 0, Kind::Exec, |reached| {
            // What the kernel won't run is no leak.
            let Some(file) = reached.file.filter(|file| reached.is(FileType::RegularFile) && file.st_mode & 0o111 != 0)
            else {
                return Verdict::Allowed;
            };
            match self.program_rule(&reached).filter(|rule| rule.is_live() && !self.is_fake(&reached.path)) {
                Some(rule) => self.ran(&reached.path, at.path, rule),
                None => self.unseen(caller, &reached.path, &file).map_or(Verdict::Allowed, Verdict::Unguarded),
            }
        })
    }

    pub(super) fn ran(&self, path: &Path, spelled: &[u8], rule: &Rule) -> Verdict {
        let fix = format!(
            "put a fake first on PATH, in a temp directory, or allow it: --allow-exec {}",
            text::quoted(rule.text.as_bytes())
        );
        self.on_path(Kind::Exec, path, spelled, rule, fix)
    }

    fn program_rule(&self, reached: &Reached) -> Option<&Rule> {
        self.policy.programs().find(reached.links.iter().map(|link| &*link.spelling).chain([&*reached.path]))
    }

    fn is_fake(&self, path: &Path) -> bool {
        let is_new = || super::made(path).is_some_and(|made| made > self.began);
        let project = &self.policy.settings().project;
        let in_project = path.starts_with(&project.root) && project.exists();
        // A rule that only allows, as for a cache, does not say what kind of place that is in.
        let above = path.ancestors().take_while(|above| !in_project || above.starts_with(&project.root));
        let mut rules = above.filter_map(|above| self.policy.write().find(above));
        match rules.find(|rule| rule.is_live() || rule.role != Role::Plain).map(|rule| rule.role) {
            Some(Role::Temp) => true,
            Some(Role::Home | Role::Dotfiles) => false,
            _ => in_project && (is_new() || self.checkout.tracks(path)),
        }
    }

    /// What the report must say of a program that is allowed to run.
    fn unseen(&self, caller: &Caller, path: &Path, file: &Stat) -> Option<Unguarded> {
        let changes_identity = file.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0
            && os::credentials(caller.tid).is_some_and(|who| {
                file.st_mode & libc::S_ISUID != 0 && file.st_uid != who.real_user
                    || file.st_mode & libc::S_ISGID != 0 && file.st_gid != who.group
            });
        let (path, why) = match (self.coverage.kernel_lane, changes_identity) {
            (true, true) if self.coverage.disables_setuid => (
                path.to_owned(),
                "it ran without its setuid or setgid rights, which the kernel lane disables; --lanes shim keeps them",
            ),
            (true, _) => return None,
            (false, true) => (path.to_owned(), "it is setuid or setgid, so the loader leaves the shim out"),
            (false, false) => os::beyond_the_shim(path)?,
        };
        Some(Unguarded::new(text::of(path), why))
    }
}
