//! Verdicts on running a program.

use std::io;
use std::path::Path;

use rustix::fs::{FileType, Stat};
use testfence_policy::call::{At, Invocation};

use super::resolve::{Nth, Reached};
use super::{Judge, Judgement, Verdict, advice};
use crate::model::{Caller, Finding, Kind, Unguarded};
use crate::rules::programs::ProgramRules;
use crate::rules::{Role, Rule};
use crate::{os, text};

/// A script's interpreter can be a script too. The kernel gives up on a longer chain than this.
const MOST_INTERPRETERS: usize = 5;

/// The verdict on one program that the kernel would run, or `None` to go on to its interpreter.
type Check<'a> = &'a dyn Fn(&Reached, At) -> io::Result<Option<Verdict>>;

fn rule_for<'a>(rules: &'a ProgramRules, reached: &Reached, arguments: &[&[u8]]) -> Option<&'a Rule> {
    rules.find(paths_of(reached), arguments)
}

/// Each path that leads to a program.
fn paths_of(reached: &Reached) -> impl Iterator<Item = &Path> + Clone {
    reached.links.iter().map(|link| &*link.spelling).chain([&*reached.path])
}

/// The musl build is static, so the shim can't enter it. `testfence stop` goes round the shim in every build.
fn is_own_stop(program: &Path, arguments: &[&[u8]]) -> io::Result<bool> {
    Ok(matches!(arguments, [b"stop", ..]) && os::executable(os::own_pid())?.is_some_and(|own| own == program))
}

impl Judge {
    pub(super) fn exec(&self, caller: &Caller, at: At, invocation: Invocation) -> Judgement {
        let arguments = Vec::from_iter(invocation.words());
        self.exec_in_chain(caller, at, 0, &|reached, at| {
            if let Some(rule) = rule_for(self.policy.programs(), reached, &arguments).filter(|rule| rule.is_live())
                && !self.is_fake(&reached.path)?
            {
                let fix = advice::for_program(rule, &arguments);
                return Ok(Some(self.path_finding(Kind::Exec, &reached.path, at.path, rule, fix).into()));
            }
            let why = match reached.file {
                Some(file)
                    if os::interpreter_of(&reached.path)?.is_none() && !is_own_stop(&reached.path, &arguments)? =>
                {
                    self.why_unguarded(caller, &reached.path, &file)?
                }
                _ => None,
            };
            Ok(why.map(|why| Verdict::Unguarded(Unguarded::new(text::of(&reached.path), why))))
        })
    }

    pub(super) fn exec_by_second_set(&self, caller: &Caller, at: At, invocation: Invocation) -> Judgement {
        let arguments = Vec::from_iter(invocation.words());
        self.note_dry_run(caller, at.path, &arguments);
        self.exec_in_chain(caller, at, 0, &|reached, at| {
            let leak = |rule, fix| self.path_finding(Kind::Exec, &reached.path, at.path, rule, fix);
            let finding = match rule_for(self.policy.programs(), reached, &arguments) {
                Some(rule) if rule.is_live() && self.is_real_one_in_temp(&reached.path)? => {
                    let because = format!("{}, and this compiled one was there before the run", rule.reason());
                    Some(Finding { because, ..leak(rule, advice::for_program(rule, &arguments)) })
                }
                Some(_) => None,
                None => match rule_for(self.policy.desktop(), reached, &arguments) {
                    Some(rule) if self.reaches_desktop(rule, &reached.path, invocation)? => {
                        Some(leak(rule, advice::for_desktop(rule)))
                    }
                    _ => None,
                },
            };
            Ok(finding.map(Into::into))
        })
    }

    /// Whether the verdict on an exec may depend on its invocation, which is slow to read from another process.
    #[cfg(target_os = "linux")]
    pub fn needs_invocation(&self, caller: &Caller, at: At) -> bool {
        let has_rule = std::cell::Cell::new(super::remote::publishers_hiding_options(at.path).next().is_some());
        let search = self.exec_in_chain(caller, at, 0, &|reached, _| {
            let mut groups = self.policy.programs().groups().chain(self.policy.desktop().groups());
            has_rule
                .set(has_rule.get() || groups.any(|programs| programs.matching(paths_of(reached)).next().is_some()));
            Ok(None)
        });
        has_rule.get() || search.is_err()
    }

    /// `depth` counts the scripts whose `#!` lines have led to this program.
    fn exec_in_chain(&self, caller: &Caller, at: At, depth: usize, check: Check) -> Judgement {
        // A path that ends in a slash can only name a directory.
        if at.path.ends_with(b"/") {
            return Ok(Verdict::Allowed);
        }
        // The shim has told where the call's own path starts, which says nothing about an interpreter's.
        let nth = if depth == 0 { Nth::First } else { Nth::Second };
        self.reaching(caller, at, nth, |reached| {
            // What the kernel won't run is no leak.
            if !reached.is(FileType::RegularFile) || reached.file.is_some_and(|file| file.st_mode & 0o111 == 0) {
                return Ok(Verdict::Allowed);
            }
            if let Some(verdict) = check(&reached, at)? {
                return Ok(verdict);
            }
            match os::interpreter_of(&reached.path)? {
                Some(interpreter) if depth < MOST_INTERPRETERS => {
                    self.exec_in_chain(caller, At::cwd(text::bytes(&interpreter), true), depth + 1, check)
                }
                _ => Ok(Verdict::Allowed),
            }
        })
    }

    /// Whether a program with a live name is a test's stand-in for it.
    pub(super) fn is_fake(&self, path: &Path) -> io::Result<bool> {
        Ok(match self.kind_of_place(path) {
            Some(Role::Temp) => true,
            Some(Role::Home | Role::Dotfiles) => false,
            _ => self.is_in_project(path) && (!self.is_older_than_run(path)? || self.checkout.tracks(path)?),
        })
    }

    /// CI's set-up steps unpack real tools in a temp directory, where a fake is a script or is made by the run.
    fn is_real_one_in_temp(&self, path: &Path) -> io::Result<bool> {
        const COMPILED: [&[u8]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];
        Ok(self.kind_of_place(path) == Some(Role::Temp)
            && self.is_older_than_run(path)?
            && COMPILED.contains(&&*os::first_bytes(path, 4)?))
    }

    fn is_in_project(&self, path: &Path) -> bool {
        let project = &self.policy.settings().project;
        path.starts_with(&project.root) && project.exists()
    }

    fn kind_of_place(&self, path: &Path) -> Option<Role> {
        let (root, is_in_project) = (&self.policy.settings().project.root, self.is_in_project(path));
        let above = path.ancestors().take_while(|above| !is_in_project || above.starts_with(root));
        let mut rules = above.filter_map(|above| self.policy.write().find(above));
        // A rule that only allows, as for a cache, does not say what kind of place this is, so the search goes on up.
        rules.find(|rule| rule.is_live() || rule.role != Role::Plain).map(|rule| rule.role)
    }

    /// What the report must say of a program that is allowed to run, if the lanes won't treat it as usual.
    fn why_unguarded(&self, caller: &Caller, path: &Path, file: &Stat) -> io::Result<Option<&'static str>> {
        let changes_identity = file.st_mode & (libc::S_ISUID | libc::S_ISGID) != 0
            && os::credentials(caller.tid)?.is_some_and(|who| {
                file.st_mode & libc::S_ISUID != 0 && file.st_uid != who.real_user
                    || file.st_mode & libc::S_ISGID != 0 && file.st_gid != who.group
            });
        Ok(match (self.coverage.kernel_lane, changes_identity) {
            (true, true) if os::namespaces::is_in_user_namespace() => {
                Some("it ran without its setuid or setgid rights, which the overlay's user namespace disables")
            }
            (true, true) if self.coverage.disables_setuid => Some(
                "it ran without its setuid or setgid rights, which the kernel lane disables; --lanes shim keeps them",
            ),
            (true, _) => None,
            (false, true) => Some("it is setuid or setgid, so the loader leaves the shim out"),
            (false, false) => os::beyond_the_shim(path)?,
        })
    }
}
