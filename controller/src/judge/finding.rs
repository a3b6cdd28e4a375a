//! Describes a leak on a path: what was done, and where the path is.

use std::path::Path;

use testfence_policy::call::At;

use super::files::Write;
use super::resolve::Reached;
use super::{Judge, Verdict};
use crate::model::{Caller, Finding, Fix, Kind, Locus, Target};
use crate::rules::{Role, Rule};
use crate::text;

impl From<Finding> for Verdict {
    fn from(finding: Finding) -> Self {
        Self::Leak(Box::new(finding))
    }
}

impl Judge {
    pub(super) fn path_finding(&self, kind: Kind, path: &Path, spelled: &[u8], rule: &Rule, fix: Fix) -> Finding {
        let spelled = self.copies.real_path_of(text::path(spelled)).unwrap_or_else(|| text::path(spelled).to_owned());
        let spelled = Some(spelled).filter(|spelled| ![&[], text::bytes(path)].contains(&text::bytes(spelled)));
        Finding { spelled, locus: self.locus(path, rule), ..rule.finding(kind, Target::Path(path.to_owned()), fix) }
    }

    /// `spelling` is the path that the rule is about.
    pub(super) fn write_leak(
        &self,
        caller: &Caller,
        write: Write,
        at: At,
        reached: &Reached,
        spelling: &Path,
        rule: &Rule,
    ) -> Finding {
        let fix = self.fix_for_write(caller, write, reached, spelling, rule);
        Finding { action: write.action(reached), ..self.path_finding(Kind::Write, &reached.path, at.path, rule, fix) }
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
