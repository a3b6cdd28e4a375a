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
        let spelled = (!spelled.is_empty() && spelled != text::bytes(path)).then(|| text::path(spelled).to_owned());
        Finding { spelled, locus: self.locus(path, rule), ..rule.finding(kind, Target::Path(path.to_owned()), fix) }
            .into()
    }

    /// `spelling` is the path that the rule is about.
    pub(super) fn write_leak(&self, at: At, path: &Path, spelling: &Path, rule: &Rule) -> Verdict {
        let allowing = |path: &Path| self.allowing("allow", path);
        let fix = match rule.role {
            Role::Home | Role::Dotfiles | Role::Steered if self.policy.settings().run.isolate => {
                format!("find the home through $HOME, {}", allowing(&self.worth_allowing(spelling, rule)))
            }
            Role::Home | Role::Dotfiles | Role::Steered => {
                format!("give the test its own HOME (--isolate), {}", allowing(&self.worth_allowing(spelling, rule)))
            }
            Role::Project => format!(
                "run the test in a temp directory (in pytest, use the testfence_cwd fixture), {}",
                allowing(path)
            ),
            Role::Git => {
                format!("use a repository in a temp directory, with GIT_DIR unset (--isolate), {}", allowing(path))
            }
            Role::Own => "remove only what the test made, and leave testfence's files".to_owned(),
            _ => format!("write to a temp directory, {}", allowing(spelling)),
        };
        self.path_leak(Kind::Write, path, at.path, rule, fix)
    }

    /// A flag that allows this path, ready to paste.
    pub(super) fn allowing(&self, flag: &str, path: &Path) -> String {
        format!(
            "or allow it: --{flag} {}",
            text::quoted(&pattern::escape(&self.policy.settings().project.abbreviate(path)))
        )
    }

    /// What to allow for a write. A tool's own directory in the home will see more than this one file.
    fn worth_allowing(&self, path: &Path, rule: &Rule) -> PathBuf {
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
        let Some(home) = homes.iter().find(|home| path.starts_with(home) && rule.role == Role::Home) else {
            return path.to_owned();
        };
        let is_shared = |directory: &Path| directory == home || shared.iter().any(|name| home.join(name) == directory);
        let hidden = path.strip_prefix(home).is_ok_and(|rest| text::bytes(rest).starts_with(b"."));
        let own = path.ancestors().find(|directory| hidden && directory.parent().is_some_and(is_shared));
        own.unwrap_or(path).to_owned()
    }

    fn locus(&self, path: &Path, rule: &Rule) -> Locus {
        let project = &self.policy.settings().project;
        let beside = project.root.parent().filter(|parent| parent.parent().is_some());
        let homes = project.real_homes.iter().filter(|home| home.parent().is_some());
        let places = [(project.exists().then_some(&*project.root), Locus::Checkout), (beside, Locus::Sibling)];
        let places = places.into_iter().chain(homes.map(|home| (Some(&**home), Locus::Home)));
        let around = places.filter_map(|(place, locus)| Some((place.filter(|place| path.starts_with(place))?, locus)));
        let nearest = around.max_by_key(|(place, _)| place.iter().count()).map(|(_, locus)| locus);
        match rule.role {
            Role::Git | Role::Project => Locus::Checkout,
            // A dotfile may be a symlink to anywhere.
            Role::Home | Role::Dotfiles if !project.real_homes.iter().any(|home| path.starts_with(home)) => Locus::Home,
            _ => nearest.unwrap_or(Locus::Machine),
        }
    }
}
