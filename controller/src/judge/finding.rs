//! Describes a leak on a path: where the path is, and what to do about it.

use std::path::{Path, PathBuf};

use testfence_policy::call::At;

use super::{Judge, Verdict};
use crate::config::pattern;
use crate::model::{Finding, Kind, Locus, Target};
use crate::rules::{Role, Rule};
use crate::text;

impl From<Finding> for Verdict {
    fn from(finding: Finding) -> Self {
        Self::Leak(Box::new(finding))
    }
}

impl Judge {
    pub(super) fn path_leak(&self, kind: Kind, path: &Path, spelled: &[u8], rule: &Rule, fix: String) -> Verdict {
        self.path_finding(kind, path, spelled, rule, fix).into()
    }

    fn path_finding(&self, kind: Kind, path: &Path, spelled: &[u8], rule: &Rule, fix: String) -> Finding {
        let spelled = (!spelled.is_empty() && spelled != text::bytes(path)).then(|| text::path(spelled).to_owned());
        Finding { spelled, locus: self.locus(path, rule), ..rule.finding(kind, Target::Path(path.to_owned()), fix) }
    }

    /// `spelling` is the path that the rule is about.
    pub(super) fn write_leak(&self, at: At, path: &Path, spelling: &Path, rule: &Rule) -> Finding {
        let allow_hint = |path: &Path| self.allow_hint("allow", path);
        let fix = match rule.role {
            Role::Home | Role::Dotfiles | Role::Steered if self.policy.settings().run.isolate => {
                format!("find the home through $HOME, {}", allow_hint(&self.path_to_allow(spelling, rule)))
            }
            Role::Home | Role::Dotfiles | Role::Steered => {
                format!("give the test its own HOME (--isolate), {}", allow_hint(&self.path_to_allow(spelling, rule)))
            }
            Role::Project => format!(
                "run the test in a temp directory (in pytest, use the testfence_cwd fixture), {}",
                allow_hint(path)
            ),
            Role::Git => {
                format!("use a repository in a temp directory, with GIT_DIR unset (--isolate), {}", allow_hint(path))
            }
            Role::Own => "remove only what the test made, and leave testfence's files".to_owned(),
            _ => format!("write to a temp directory, {}", allow_hint(spelling)),
        };
        self.path_finding(Kind::Write, path, at.path, rule, fix)
    }

    /// The end of a fix: the flag that allows this path, quoted so that it can be pasted into a shell.
    pub(super) fn allow_hint(&self, flag: &str, path: &Path) -> String {
        format!(
            "or allow it: --{flag} {}",
            text::quoted(&pattern::escape(&self.policy.settings().project.abbreviate(path)))
        )
    }

    /// The path to suggest allowing. For a file in a tool's own hidden directory in the home, that is the whole
    /// directory, because the tool will write more than this one file.
    fn path_to_allow(&self, path: &Path, rule: &Rule) -> PathBuf {
        let shared = [
            ".config",
            ".cache",
            ".local",
            ".local/share",
            ".local/state",
            ".local/lib",
            ".local/bin",
            ".ssh",
            "Library",
        ];
        let homes = &self.policy.settings().project.real_homes;
        if rule.role != Role::Home {
            return path.to_owned();
        }
        let Some(home) = homes.iter().find(|home| path.starts_with(home)) else { return path.to_owned() };
        let is_shared = |directory: &Path| directory == home || shared.iter().any(|name| home.join(name) == directory);
        let is_hidden = path.strip_prefix(home).is_ok_and(|rest| text::bytes(rest).starts_with(b"."));
        if !is_hidden {
            return path.to_owned();
        }
        let tool_directory = path.ancestors().find(|directory| directory.parent().is_some_and(is_shared));
        tool_directory.unwrap_or(path).to_owned()
    }

    /// Classifies a path by the deepest of these that contains it: the checkout, the checkout's parent, or a home.
    fn locus(&self, path: &Path, rule: &Rule) -> Locus {
        let project = &self.policy.settings().project;
        let checkout_parent = project.root.parent().filter(|parent| parent.parent().is_some());
        let homes = project.real_homes.iter().filter(|home| home.parent().is_some());
        let places = [(project.exists().then_some(&*project.root), Locus::Checkout), (checkout_parent, Locus::Sibling)];
        let places = places.into_iter().chain(homes.map(|home| (Some(&**home), Locus::Home)));
        let containing =
            places.filter_map(|(place, locus)| Some((place.filter(|place| path.starts_with(place))?, locus)));
        let nearest = containing.max_by_key(|(place, _)| place.iter().count()).map(|(_, locus)| locus);
        match rule.role {
            Role::Git | Role::Project => Locus::Checkout,
            // A dotfile may be a symlink to anywhere.
            Role::Home | Role::Dotfiles if !project.real_homes.iter().any(|home| path.starts_with(home)) => Locus::Home,
            _ => nearest.unwrap_or(Locus::Machine),
        }
    }
}
