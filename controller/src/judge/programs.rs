//! Verdicts on running a program.

use std::io;
use std::path::Path;

use rustix::fs::{FileType, Stat};
use testfence_policy::call::At;

use super::resolve::{Nth, Reached};
use super::{Judge, Judgement, Verdict};
use crate::model::{Caller, Kind, Unguarded};
use crate::rules::{Role, Rule};
use crate::{os, text};

/// A script's interpreter can be a script too. The kernel gives up on a longer chain than this.
const MOST_INTERPRETERS: usize = 5;

impl Judge {
    pub(super) fn exec(&self, caller: &Caller, at: At) -> Judgement {
        self.exec_in_chain(caller, at, 0)
    }

    /// `depth` counts the scripts whose `#!` lines have led to this program.
    fn exec_in_chain(&self, caller: &Caller, at: At, depth: usize) -> Judgement {
        // A path that ends in a slash can only name a directory.
        if at.path.ends_with(b"/") {
            return Ok(Verdict::Allowed);
        }
        // The shim has told where the call's own path starts, which says nothing about an interpreter's.
        let nth = if depth == 0 { Nth::First } else { Nth::Second };
        self.reaching(caller, at, nth, |reached| {
            // What the kernel won't run is no leak.
            let Some(file) = reached.file.filter(|file| reached.is(FileType::RegularFile) && file.st_mode & 0o111 != 0)
            else {
                return Ok(Verdict::Allowed);
            };
            if let Some(rule) = self.program_rule(&reached).filter(|rule| rule.is_live())
                && !self.is_fake(&reached.path)?
            {
                return Ok(self.exec_leak(&reached.path, at.path, rule));
            }
            match os::interpreter_of(&reached.path)? {
                Some(_) if depth == MOST_INTERPRETERS => Ok(Verdict::Allowed),
                Some(interpreter) => self.exec_in_chain(caller, At::cwd(text::bytes(&interpreter), true), depth + 1),
                None => Ok(match self.why_unguarded(caller, &reached.path, &file)? {
                    Some(why) => Verdict::Unguarded(Unguarded::new(text::of(&reached.path), why)),
                    None => Verdict::Allowed,
                }),
            }
        })
    }

    pub(super) fn exec_leak(&self, path: &Path, spelled: &[u8], rule: &Rule) -> Verdict {
        let fix = format!(
            "put a fake first on PATH, in a temp directory, or allow it: --allow-exec {}",
            text::quoted(rule.text.as_bytes())
        );
        self.path_leak(Kind::Exec, path, spelled, rule, fix)
    }

    fn program_rule(&self, reached: &Reached) -> Option<&Rule> {
        self.policy.programs().find(reached.links.iter().map(|link| &*link.spelling).chain([&*reached.path]))
    }

    /// Whether a program with a live name is a test's stand-in for it.
    fn is_fake(&self, path: &Path) -> io::Result<bool> {
        let project = &self.policy.settings().project;
        let in_project = path.starts_with(&project.root) && project.exists();
        let above = path.ancestors().take_while(|above| !in_project || above.starts_with(&project.root));
        let mut rules = above.filter_map(|above| self.policy.write().find(above));
        // A rule that only allows, as for a cache, does not say what kind of place this is, so the search goes on up.
        Ok(match rules.find(|rule| rule.is_live() || rule.role != Role::Plain).map(|rule| rule.role) {
            Some(Role::Temp) => true,
            Some(Role::Home | Role::Dotfiles) => false,
            _ => in_project && (super::creation_time(path)? > Some(self.began) || self.checkout.tracks(path)?),
        })
    }

    /// What the report must say of a program that is allowed to run, if the lanes won't treat it as usual.
    fn why_unguarded(&self, caller: &Caller, path: &Path, file: &Stat) -> io::Result<Option<&'static str>> {
        let changes_identity = file.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0
            && os::credentials(caller.tid)?.is_some_and(|who| {
                file.st_mode & libc::S_ISUID != 0 && file.st_uid != who.real_user
                    || file.st_mode & libc::S_ISGID != 0 && file.st_gid != who.group
            });
        Ok(match (self.coverage.kernel_lane, changes_identity) {
            (true, true) if self.coverage.disables_setuid => Some(
                "it ran without its setuid or setgid rights, which the kernel lane disables; --lanes shim keeps them",
            ),
            (true, _) => None,
            (false, true) => Some("it is setuid or setgid, so the loader leaves the shim out"),
            (false, false) => os::beyond_the_shim(path)?,
        })
    }
}
