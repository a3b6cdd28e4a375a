//! Keeps toolchains working in a throwaway home, by leading them to their real places.

use std::io;
use std::path::{Path, PathBuf};

use crate::config::CommandEnvironment;
use crate::config::env_table::Names;
use crate::config::pattern::Expanded;
use crate::config::project::Project;
use crate::rules::tools::{TOOLS, is_for_this_system};
use crate::text;

/// Sets each tool's variables, except those that the user has set, or has asked to have removed.
pub fn pin(project: &Project, unset: &Names, variables: &mut CommandEnvironment) {
    let is_users = |name: &str| {
        let is_set = [name, &name.to_uppercase()].iter().any(|name| project.environment.non_empty(name).is_some());
        is_set || unset.has(name.as_bytes())
    };
    for tool in TOOLS.values() {
        for (name, place) in tool.pins.iter().chain(&tool.pins_if_present).filter(|(name, _)| !is_users(name)) {
            let Some(place) = real_place(place, project) else { continue };
            let evidence = tool.evidence.get(name).map_or(place.clone(), |inside| place.join(inside));
            if tool.pins.contains_key(name) || evidence.exists() {
                variables.set(name, place);
            }
        }
    }
}

/// The places of the tools that have no variable.
pub fn places_to_link(project: &Project) -> impl Iterator<Item = PathBuf> {
    let places = TOOLS.values().flat_map(|tool| &tool.links).filter_map(|place| real_place(place, project));
    places.filter(|real| real.exists())
}

/// Links those places into the throwaway home.
pub fn link(project: &Project, home: &Path) -> io::Result<()> {
    for real in places_to_link(project) {
        // What is there already is a path that the user shares, or leads to one.
        if let Some(link_path) = super::place_in(home, &real, project).filter(|link_path| !link_path.exists()) {
            super::link(&real, &link_path, home)?;
        }
    }
    Ok(())
}

fn real_place(entry: &str, project: &Project) -> Option<PathBuf> {
    if !is_for_this_system(entry) {
        return None;
    }
    let expanded = Expanded::new(entry.as_bytes(), project.home(), &project.environment).ok()?;
    Some(text::path(&expanded.items().first()?.bytes()).to_owned())
}
