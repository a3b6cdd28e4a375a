//! Keeps toolchains working in a throwaway home, by leading them to their real places.

use std::io;
use std::path::{Path, PathBuf};
use std::slice;

use crate::config::CommandEnvironment;
use crate::config::env_table::Names;
use crate::config::pattern::Expanded;
use crate::config::project::Project;
use crate::rules::tools::{TOOLS, is_only_for_macos};
use crate::text;

const IS_MACOS: bool = cfg!(target_os = "macos");

/// Sets each tool's variables, except those that the user has set, or has asked to have removed.
pub fn pin(project: &Project, unset: &Names, variables: &mut CommandEnvironment) {
    let is_users = |name: &str| {
        let is_set = [name, &name.to_uppercase()].iter().any(|name| project.environment.non_empty(name).is_some());
        is_set || unset.has(name.as_bytes())
    };
    for (name, place) in pins(project, IS_MACOS).filter(|(name, _)| !is_users(name)) {
        variables.set(name, place);
    }
}

fn pins(project: &Project, is_macos: bool) -> impl Iterator<Item = (&'static str, PathBuf)> {
    TOOLS.values().flat_map(move |tool| {
        tool.pins.iter().chain(&tool.pins_if_present).filter_map(move |(name, usual)| {
            let entries =
                tool.pins_on_macos.get(name).filter(|_| is_macos).map_or(slice::from_ref(usual), Vec::as_slice);
            let mut places = entries.iter().filter_map(|entry| real_place(entry, project));
            let is_present =
                |place: &PathBuf| tool.evidence.get(name).map_or(place.clone(), |inside| place.join(inside)).exists();
            let place = match (tool.pins.contains_key(name), entries.len()) {
                (true, 1) => places.next(),
                (true, _) => places.clone().find(is_present).or_else(|| places.next_back()),
                (false, _) => places.find(is_present),
            };
            Some((name.as_str(), place?))
        })
    })
}

/// The places of the tools that have no variable.
pub fn places_to_link(project: &Project) -> impl Iterator<Item = PathBuf> {
    links(project, IS_MACOS)
}

fn links(project: &Project, is_macos: bool) -> impl Iterator<Item = PathBuf> {
    let entries = TOOLS.values().flat_map(move |tool| {
        let on_macos = if is_macos { &tool.links_on_macos[..] } else { &[] };
        tool.links.iter().filter(move |entry| is_macos || !is_only_for_macos(entry)).chain(on_macos)
    });
    entries.filter_map(|entry| real_place(entry, project)).filter(|real| real.exists())
}

/// Links those places into the throwaway home.
pub fn link(project: &Project, home: &Path) -> io::Result<()> {
    link_places(places_to_link(project), project, home)
}

fn link_places(places: impl Iterator<Item = PathBuf>, project: &Project, home: &Path) -> io::Result<()> {
    for real in places {
        let Some(usual) = super::place_in(home, &real, project) else { continue };
        // The throwaway home comes with XDG_CONFIG_HOME, and Poetry and Hatch then look there on macOS too.
        let settings = usual.strip_prefix(home.join("Library/Application Support"));
        let in_config_home = settings.ok().map(|rest| home.join(".config").join(rest));
        // What is there already is a path that the user shares, or leads to one.
        for link_path in [usual].into_iter().chain(in_config_home).filter(|link_path| !link_path.exists()) {
            super::link(&real, &link_path, home)?;
        }
    }
    Ok(())
}

fn real_place(entry: &str, project: &Project) -> Option<PathBuf> {
    let expanded = Expanded::new(entry.as_bytes(), project.home(), &project.environment).ok()?;
    Some(text::path(&expanded.items().first()?.bytes()).to_owned())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::fs;

    use super::*;
    use crate::config::Environment;

    fn project_in(home: &Path, folders: &[&str], cache_home: Option<&str>) -> Project {
        folders.iter().for_each(|folder| fs::create_dir_all(home.join(folder)).unwrap());
        let cache_home = cache_home.map(|folder| ("XDG_CACHE_HOME".into(), home.join(folder).into()));
        let environment = Environment::new([("HOME".into(), home.into())].into_iter().chain(cache_home));
        Project::around(home.to_owned(), &environment).unwrap()
    }

    #[test]
    fn on_macos_a_tool_is_led_to_its_place_there() {
        let home = tempfile::tempdir().unwrap();
        let folders =
            [".cache/ms-playwright", "Library/Caches/ms-playwright", ".local/lib", "xdg/pip", "Library/Caches/deno"];
        let project = project_in(home.path(), &folders, Some("xdg"));
        let cases = [
            ("GOCACHE", Some("xdg/go-build"), Some("Library/Caches/go-build")),
            ("UV_CACHE_DIR", Some("xdg/uv"), Some("xdg/uv")),
            ("PIP_CACHE_DIR", Some("xdg/pip"), Some("xdg/pip")),
            ("PLAYWRIGHT_BROWSERS_PATH", None, Some("Library/Caches/ms-playwright")),
            ("DENO_DIR", None, Some("Library/Caches/deno")),
            ("POETRY_CACHE_DIR", None, None),
            ("PYTHONUSERBASE", Some(".local"), None),
        ];
        for (name, on_linux, on_macos) in cases {
            for (is_macos, expected) in [(false, on_linux), (true, on_macos)] {
                let pinned = BTreeMap::from_iter(pins(&project, is_macos)).remove(name);
                assert_eq!(pinned, expected.map(|place| home.path().join(place)), "{name}");
            }
        }
    }

    #[test]
    fn every_pin_in_an_xdg_directory_says_where_it_is_on_macos() {
        const THE_SAME_THERE: &str = "COREPACK_HOME MISE_CONFIG_DIR MISE_DATA_DIR MISE_STATE_DIR PREK_HOME PRE_COMMIT_HOME \
                                      UV_CACHE_DIR UV_PYTHON_INSTALL_DIR WORKON_HOME";
        for tool in TOOLS.values() {
            let all = BTreeMap::from_iter(tool.pins.iter().chain(&tool.pins_if_present));
            for (name, _) in all.iter().filter(|(_, place)| place.contains("XDG_")) {
                let is_the_same = THE_SAME_THERE.split(' ').any(|known| known == *name);
                assert_ne!(tool.pins_on_macos.contains_key(*name), is_the_same, "{name}");
            }
            assert!(tool.pins_on_macos.keys().all(|name| all.contains_key(name)));
        }
    }

    #[test]
    fn on_macos_settings_are_linked_at_both_places_where_a_tool_may_look() {
        let (real, throwaway) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let settings = "Library/Application Support/pypoetry/config.toml";
        let project = project_in(real.path(), &[settings, "Library/Python"], None);
        assert_eq!(links(&project, false).count(), 0);
        link_places(links(&project, true), &project, throwaway.path()).unwrap();
        for (link, place) in
            [(settings, settings), (".config/pypoetry/config.toml", settings), ("Library/Python", "Library/Python")]
        {
            assert_eq!(fs::read_link(throwaway.path().join(link)).unwrap(), real.path().join(place));
        }
    }
}
