//! The policy in force: the user's rules and the built-in ones, fixed once when the run begins.

pub mod address;
pub mod builtin;
pub mod caches;
mod cargo_target;
pub mod credentials;
pub mod data;
pub mod databases;
mod editors;
pub mod endpoints;
mod host_name;
pub mod housekeeping;
mod mistakes;
mod package_names;
pub mod paths;
mod places;
mod policy;
pub mod programs;
pub mod random_names;
pub mod service_urls;
pub mod table;
pub mod tools;

use std::path::Path;

use serde::Deserialize;

pub use self::mistakes::mistaken_entries;
pub use self::places::sensitive_places;
pub use self::policy::{Policy, PolicyBuilder, ReadRules};
use crate::config::pattern::Expanded;
use crate::config::project::Project;
use crate::config::{Entry, Lists, Origin};
use crate::error::Result;
use crate::model::{Finding, Fix, Kind, Locus, MatchedRule, Permission, RuleSubject, Target};
use crate::text;

/// What a rule does. `Live` sorts last, so that it wins a tie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Allow,
    Live,
}

/// What a rule is about. The judge treats some roles specially.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    #[default]
    Plain,
    Temp,
    /// The project, whether protected or not.
    Project,
    Home,
    /// The dotfiles of a home that must otherwise stay writable, such as `/tmp`. This rule stands in for the rule about
    /// the whole home, so it loses every tie.
    Dotfiles,
    Git,
    /// A place named by a variable that points a tool at its state, such as `KUBECONFIG`.
    Steered,
    Redis,
    Socket,
    /// The endpoint in a `*_PROXY` variable.
    Proxy,
    /// A program that acts on the display, and is harmless on a virtual one.
    Display,
    /// The guard's own files.
    Own,
    /// Every path that no other rule covers.
    Elsewhere,
    /// A user's rule from a `[[test]]` table. It wins every tie, since it is meant to lift another rule.
    Exception,
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub effect: Effect,
    /// The rule as it was written.
    pub text: String,
    pub origin: Origin,
    pub role: Role,
    /// Completes a sentence that starts with the rule's text. It is empty for a user's rule.
    pub because: &'static str,
    /// The advice for a leak, where the usual advice for its kind would be wrong.
    pub fix: Option<&'static str>,
}

impl Rule {
    pub fn built_in(effect: Effect, text: impl Into<String>, role: Role, because: &'static str) -> Self {
        Self { effect, text: text.into(), origin: Origin::BuiltIn, role, because, fix: None }
    }

    pub fn is_live(&self) -> bool {
        self.effect == Effect::Live
    }

    /// Whether this is a built-in rule about a wide place, such as the whole home. Only such a rule gives way to caches
    /// and housekeeping: one that the user wrote, or that names something in particular, always holds.
    pub fn is_general(&self) -> bool {
        let is_xdg = self.role == Role::Steered && self.text.starts_with("$XDG_");
        let is_wide = is_xdg || matches!(self.role, Role::Home | Role::Dotfiles | Role::Elsewhere | Role::Project);
        is_wide && !self.origin.is_user()
    }

    /// Between rules that are equally specific, the higher rank wins.
    pub fn rank(&self) -> (bool, bool, bool, Effect) {
        (self.role == Role::Exception, self.origin.is_user(), self.role != Role::Dotfiles, self.effect)
    }

    /// The finding for a call that this rule makes a leak. `fix` is the usual advice for such a call.
    pub fn finding(&self, kind: Kind, target: Target, fix: Fix) -> Finding {
        let subject = RuleSubject::of(kind, &self.text);
        Finding {
            kind,
            action: kind.action(),
            target,
            host: None,
            database: None,
            spelled: None,
            locus: Locus::Machine,
            rule: MatchedRule { text: self.text.clone(), origin: self.origin.to_string(), subject },
            because: self.reason(),
            fix: self.fix.map_or_else(|| self.without_useless_permission(fix), Fix::advice),
            is_vital: self.role == Role::Own,
            may_be_housekeeping: false,
        }
    }

    /// An `allow` entry loses to a user's `live` entry for the very same thing. Nor is one offered against a person's own
    /// policy, which is there to hold in every project.
    fn without_useless_permission(&self, fix: Fix) -> Fix {
        let own = Path::new(self.text.trim_start_matches("./"));
        let is_same = |entry: &Vec<u8>| text::path(entry.strip_prefix(b"./").unwrap_or(entry)) == own;
        let would_lose = |permission: &Permission| {
            self.origin.is_user() && [&permission.entry, &permission.entry_in_file].into_iter().any(is_same)
        };
        let permission = fix.permission.filter(|permission| !self.origin.is_personal() && !would_lose(permission));
        Fix { permission, ..fix }
    }

    pub fn reason(&self) -> String {
        match (self.because, self.effect) {
            ("", Effect::Live) => format!("{} is live by {}", self.text, self.origin),
            ("", Effect::Allow) => format!("{} is allowed by {}", self.text, self.origin),
            (because, _) => format!("{} {because}", self.text),
        }
    }
}

/// The rules for one list of an exception.
fn exception_rules(entries: &[Entry], project: &Project) -> Result<Vec<(Rule, Expanded)>> {
    let rules = user_rules(&Lists { live: Vec::new(), allow: entries.to_vec() }, project)?;
    Ok(rules.into_iter().map(|(rule, expanded)| (Rule { role: Role::Exception, ..rule }, expanded)).collect())
}

/// The user's rules in a section, except those whose variable is unset.
fn user_rules(lists: &Lists, project: &Project) -> Result<Vec<(Rule, Expanded)>> {
    let live = lists.live.iter().map(|entry| (Effect::Live, entry));
    let mut rules = Vec::new();
    for (effect, entry) in live.chain(lists.allow.iter().map(|entry| (Effect::Allow, entry))) {
        let (text, origin) = (text::of(&entry.text), entry.origin.clone());
        let rule = Rule { effect, text, origin, role: Role::Plain, because: "", fix: None };
        rules.extend(entry.expanded(project)?.map(|expanded| (rule, expanded)));
    }
    Ok(rules)
}
