//! Enforces the `[env]` contract on the tests' environment.

mod watch;

use std::path::{Path, PathBuf};

pub use self::watch::{Act, Watch};
use crate::config::CommandEnvironment;
use crate::config::env_table::Override;
use crate::error::Result;
use crate::rules::{PolicyBuilder, Role, Rule};
use crate::text;

/// Removes the watched variables that came from the developer's shell, and sets the declared ones.
pub fn prepare(policy: &mut PolicyBuilder, run_id: &str, variables: &mut CommandEnvironment) -> Result<()> {
    // Read the base file again: under --isolate, its `$HOME` must expand to the throwaway home.
    policy.env_table().read_base(&|name| variables.get(name).map(text::of))?;
    let table = policy.settings().env.clone();
    variables.remove_where(|name| table.watched.has(name));
    for (name, value) in &table.shipped {
        variables.set_unless_set(name, value);
    }

    let place = |name| variables.get(name).map(PathBuf::from);
    let home = place("HOME").or(policy.settings().project.home().map(Path::to_owned)).unwrap_or_default();
    let workspace = if policy.settings().run.isolate { place("TESTFENCE_WORKSPACE") } else { None };
    let placeholders = [
        ("{home}", Some(home.clone())),
        ("{tmp}", Some(place("TMPDIR").unwrap_or_else(|| "/tmp".into()))),
        ("{project}", Some(policy.settings().project.root.clone())),
        ("{workspace}", workspace),
        ("{run_id}", Some(run_id.into())),
    ];
    for (name, Override { value, origin, .. }) in &table.overrides {
        let Some(mut value) = value.clone() else { continue };
        for (placeholder, place) in &placeholders {
            match place {
                Some(place) => value = value.replace(placeholder, &place.to_string_lossy()),
                None if value.contains(placeholder) => {
                    return Err(origin.error(format_args!("{placeholder} needs --isolate")));
                }
                None => {}
            }
        }
        if let Some(reason) = live_root_in(policy, &value, &home)? {
            let fix = "run with --isolate and use {home}, or point it into {tmp}";
            return Err(origin.error(format_args!("the override {name} leads into a live root: {reason}; {fix}")));
        }
        variables.set(name, value);
    }
    if let Some(tier) = &policy.settings().run.tier {
        for (name, value) in &tier.variables {
            variables.set(name, value);
        }
    }
    Ok(())
}

/// Treats a value as a path, a list of paths or a `file:` URL. If any of them is live, returns it with the reason.
fn live_root_in(policy: &mut PolicyBuilder, value: &str, home: &Path) -> Result<Option<String>> {
    for item in value.split([':', ',', '=']).filter(|item| !item.is_empty()) {
        let in_home = ["~", "$HOME", "${HOME}"].iter().find_map(|start| Path::new(item).strip_prefix(start).ok());
        let path = in_home.map_or_else(|| policy.settings().project.cwd.join(item), |rest| home.join(rest));
        if in_home.is_none() && !item.contains('/') && !path.is_symlink() {
            continue;
        }
        let (path, rule) = policy.write_rule_for(&path)?;
        // Tests may well read their fixtures from a protected checkout.
        if let Some(reason) = rule.filter(|rule| rule.is_live() && rule.role != Role::Project).map(Rule::reason) {
            return Ok(Some(format!("{}, and {reason}", text::of(policy.settings().project.abbreviate(&path)))));
        }
    }
    Ok(None)
}
