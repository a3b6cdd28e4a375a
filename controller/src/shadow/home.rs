//! A throwaway home that stands for the real one, for machines that have no overlay.
//!
//! It starts nearly empty, however large the real one is. A real file is copied in only when a call is about to change it.

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use testfence_policy::call::{Change, OpenFlags};

use super::tree;
use crate::config::CommandEnvironment;
use crate::config::env_table::Names;
use crate::config::project::{Project, XDG_DIRECTORIES};
use crate::isolate::toolchains;
use crate::judge::{Copies, End, Write};
use crate::os::{self, IfPresent};
use crate::rules::Policy;
use crate::state::install::make_directory;

#[derive(Default)]
pub struct ThrowawayHome {
    /// Each throwaway directory, and the real one that it stands for.
    pub directories: Vec<(PathBuf, PathBuf)>,
    variables: Vec<(&'static str, PathBuf)>,
}

impl ThrowawayHome {
    pub fn create(policy: &Policy, directory: &Path) -> io::Result<(Self, Copies)> {
        let (project, mut home) = (&policy.settings().project, Self::default());
        // `--isolate` has a throwaway home of its own, in which nothing is live.
        if policy.settings().run.isolate {
            return Ok((home, Copies::default()));
        }
        let is_live = |place: &Path| policy.write().find(place).is_none_or(|rule| rule.is_live());
        // An XDG variable that is not set stays so, or a test that moves `HOME` would find that it has no effect.
        let xdg =
            XDG_DIRECTORIES.iter().filter_map(|&(name, _)| Some((name, project.environment.absolute_path(name)?)));
        for (name, spelled) in project.home().map(|real| ("HOME", real.to_owned())).into_iter().chain(xdg) {
            let real = os::real_path(&spelled)?.unwrap_or(spelled);
            if !is_live(&real) {
                continue;
            }
            let inside_another = Copies::of_directories(home.directories.clone()).place_of(&real);
            let copy = inside_another.clone().unwrap_or_else(|| directory.join(name.to_lowercase()));
            if inside_another.is_none() {
                make_directory(&copy, 0o700)?;
                if let Some(entry) = os::metadata(&real)? {
                    tree::copy_attributes(&entry, &copy)?;
                }
                home.directories.push((copy.clone(), real));
            } else if real.is_dir() {
                fs::create_dir_all(&copy)?;
            }
            home.variables.push((name, copy));
        }
        let copies = Copies::of_directories(home.directories.clone());
        link_real_places(policy, &copies)?;
        copy_git_settings(project, &copies)?;
        Ok((home, copies))
    }

    pub fn set_variables(&self, project: &Project, variables: &mut CommandEnvironment) {
        if !self.variables.is_empty() {
            toolchains::pin(project, &Names::default(), variables);
        }
        for (name, place) in &self.variables {
            variables.set(name, place);
        }
    }
}

/// What is allowed, and what toolchains can't do without, shows at its usual place.
fn link_real_places(policy: &Policy, copies: &Copies) -> io::Result<()> {
    let (rules, project) = (policy.write(), &policy.settings().project);
    let allowed = rules
        .listed
        .iter()
        .filter(|(_, place, glob)| glob.is_none() && rules.find(place).is_some_and(|rule| !rule.is_live()));
    let mut places =
        Vec::from_iter(allowed.map(|(_, place, _)| place.clone()).chain(toolchains::places_to_link(project)));
    places.extend(policy.excepted_places().iter().chain([&project.root]).cloned());
    places.sort();
    let mut linked = Vec::<PathBuf>::new();
    for real in places {
        let Some(link) = copies.place_of(&real) else { continue };
        // Below a link, making a folder would make a real one.
        if !linked.iter().any(|above| link.starts_with(above)) && os::exists(&real)? && !os::exists(&link)? {
            fs::create_dir_all(link.parent().unwrap_or(&link))?;
            symlink(real, &link)?;
            linked.push(link);
        }
    }
    Ok(())
}

/// Without these, git knows no author, and distrusts a checkout that another user owns.
fn copy_git_settings(project: &Project, copies: &Copies) -> io::Result<()> {
    let in_home = |place| project.real_homes.first().map(|home| home.join(place));
    let config_home = project.environment.absolute_path("XDG_CONFIG_HOME").or(in_home(".config"));
    let in_config_home = ["git/config", "git/ignore"].map(|name| Some(config_home.as_ref()?.join(name)));
    for real in in_config_home.into_iter().chain([in_home(".gitconfig")]).flatten() {
        if let (Some(copy), Some(content)) = (copies.place_of(&real), os::read_file(&real)?)
            && !copy.ancestors().take(4).any(Path::is_symlink)
        {
            fs::create_dir_all(copy.parent().unwrap_or(&copy))?;
            fs::write(&copy, content)?;
            tree::copy_attributes(&real.metadata()?, &copy)?;
        }
    }
    Ok(())
}

/// Gives a call what it would find in the real home: the folders on its way, and the file that it changes.
pub fn copy_file(end: &End, policy: &Policy) -> io::Result<()> {
    if end.place == end.path || end.kind.is_some() {
        return Ok(());
    }
    let on_the_way = Vec::from_iter(end.place.ancestors().zip(end.path.ancestors()).skip(1));
    let missing = on_the_way.iter().take_while(|(copy, _)| copy.symlink_metadata().is_err());
    for (copy, real) in Vec::from_iter(missing).into_iter().rev() {
        match os::metadata(real)? {
            Some(entry) if entry.is_dir() => make_like(&entry, copy)?,
            _ => return Ok(()),
        }
    }
    // A program that has found nothing there, and so makes the file, must not be told that it exists.
    let makes_it_afresh = match end.write {
        Some(Write::Open(flags @ OpenFlags(bits))) => flags.exclusive() || flags.creates() && bits & libc::O_TRUNC != 0,
        Some(Write::Change(change)) => Change::creates(change),
        Some(Write::MoveTo { .. }) => true,
        Some(Write::MoveFrom) | None => false,
    };
    // Reads of the copy are not judged.
    if makes_it_afresh || policy.read().find(&end.path).is_some_and(|rule| rule.is_live()) {
        return Ok(());
    }
    let is_about_entry = end.write.is_none_or(Write::removes);
    let entry = if is_about_entry { end.path.symlink_metadata() } else { end.path.metadata() };
    match entry.if_present()? {
        Some(entry) if entry.is_dir() => make_like(&entry, &end.place),
        // A symlink's copy would lead back to a real file.
        Some(entry) if entry.is_file() => tree::replace_file(&end.path.canonicalize()?, &end.place),
        Some(entry) if entry.is_symlink() => tree::copy_file(&end.path, &end.place),
        _ => Ok(()),
    }
}

fn make_like(real: &fs::Metadata, copy: &Path) -> io::Result<()> {
    fs::create_dir(copy).and_then(|()| tree::copy_attributes(real, copy))
}
