//! `--isolate`: a throwaway home and a cleaned environment.

mod secrets;
pub mod toolchains;
pub mod workspace;

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

pub use self::secrets::drop_secrets;
pub use self::workspace::Workspace;
use crate::config::env_table::Names;
use crate::config::project::{Project, XDG_DIRECTORIES};
use crate::config::{CommandEnvironment, Settings};
use crate::error::{Context, Result};
use crate::rules::builtin::BUILT_IN;
use crate::rules::{Effect, PolicyBuilder, Role, Rule};
use crate::text;

/// The contents of `environment.toml`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EnvironmentRules {
    unset: Vec<String>,
}

/// Creates the run's workspace, adds its rules to the policy, and points the command's environment at it.
pub fn prepare(policy: &mut PolicyBuilder, run_id: &str, variables: &mut CommandEnvironment) -> Result<Workspace> {
    let parent = policy.settings().project.environment.temp_directory();
    let workspace =
        Workspace::create(&parent, run_id).context(format_args!("make a workspace in {}", text::of(&parent)))?;
    let rule = |effect, role, because| Rule::built_in(effect, text::of(workspace.path()), role, because);
    policy.add_write_rule(rule(Effect::Allow, Role::Temp, "is this run's workspace"), workspace.path())?;
    policy.add_write_rule(rule(Effect::Live, Role::Own, "has its owner's marker here"), &workspace.marker())?;

    clean_environment(policy.settings(), variables)?;
    fill_home(&workspace, &policy.settings().project, variables).context("fill the throwaway home")?;
    share(policy, &workspace.home())?;
    toolchains::link(&policy.settings().project, &workspace.home())
        .context("link toolchains into the throwaway home")?;
    Ok(workspace)
}

/// Removes the variables that lead to live state, and points toolchains at their real caches and installations.
fn clean_environment(settings: &Settings, variables: &mut CommandEnvironment) -> Result<()> {
    let rules: EnvironmentRules =
        toml::from_str(include_str!("environment.toml")).expect("the isolation tests read this file");
    let (unset, project) = (Names::new(&settings.run.unset)?, &settings.project);
    let built_in: Vec<_> = rules.unset.iter().map(String::as_str).chain(BUILT_IN.steering_variables()).collect();
    let is_listed = |name: &[u8]| {
        let matches = |entry: &&str| {
            entry.strip_suffix('*').map_or(entry.as_bytes() == name, |start| name.starts_with(start.as_bytes()))
        };
        built_in.iter().any(matches)
    };

    toolchains::pin(project, &unset, variables);
    variables.remove_where(|name| is_listed(name) || unset.has(name));
    Ok(())
}

fn fill_home(workspace: &Workspace, project: &Project, variables: &mut CommandEnvironment) -> io::Result<()> {
    let (root, home) = (workspace.path(), workspace.home());
    let xdg = XDG_DIRECTORIES.map(|(name, place)| (name, home.join(place)));
    let own = [("HOME", home.clone()), ("TMPDIR", root.join("tmp")), ("XDG_RUNTIME_DIR", root.join("run"))];
    for (name, directory) in own.into_iter().chain(xdg) {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
        variables.set(name, directory);
    }
    // tmux ignores TMPDIR, and would find the developer's server in /tmp.
    for name in ["TMP", "TEMP", "TMUX_TMPDIR"] {
        variables.set(name, root.join("tmp"));
    }
    variables.set("TESTFENCE_WORKSPACE", root);
    variables.set("KUBECONFIG", home.join(".kube/config"));
    fs::create_dir(home.join(".kube"))?;
    fs::write(home.join(".kube/config"), include_str!("kubeconfig.yaml"))?;
    fs::write(home.join(".gitconfig"), git_config(project))
}

/// A `.gitconfig` that includes the developer's own, so that commits have an author. Pointing `GIT_CONFIG_GLOBAL` at
/// the real file instead would let tests write to it.
fn git_config(project: &Project) -> Vec<u8> {
    let files: Vec<PathBuf> = match project.environment.get("GIT_CONFIG_GLOBAL") {
        Some(file) => vec![file.into()],
        None => {
            let config_home = project
                .environment
                .absolute_path("XDG_CONFIG_HOME")
                .or(project.home().map(|home| home.join(".config")));
            let in_config_home = config_home.map(|directory| directory.join("git/config"));
            let in_home = project.home().map(|home| home.join(".gitconfig"));
            [in_config_home, in_home].into_iter().flatten().collect()
        }
    };
    let mut config = b"[include]\n".to_vec();
    for file in files.iter().filter(|file| file.is_file()) {
        config.extend(b"\tpath = \"");
        for &byte in text::bytes(file) {
            if matches!(byte, b'"' | b'\\') {
                config.push(b'\\');
            }
            config.push(byte);
        }
        config.extend(b"\"\n");
    }
    // The throwaway home has no signing keys or credentials, so turn off what needs them.
    config.extend(b"[commit]\n\tgpgSign = false\n[tag]\n\tgpgSign = false\n[credential]\n\thelper =\n");
    config
}

/// Links each shared path into the throwaway home.
fn share(policy: &mut PolicyBuilder, home: &Path) -> Result<()> {
    let project = &policy.settings().project.clone();
    let entries = policy.settings().run.share.clone();
    for entry in &entries {
        let Some(real) = entry.path(project)? else { continue };
        let real: PathBuf = real.components().collect();
        let (resolved, _) = policy.write_rule_for(&real)?;
        if project.real_homes.iter().any(|own| own.starts_with(&resolved)) {
            return Err(entry.origin.error("sharing the whole home would isolate nothing; name a directory in it"));
        }
        let link_path = place_in(home, &real, project).ok_or_else(|| {
            entry.origin.error("only a path in the home can be shared; for another, use [write] allow")
        })?;
        link(&real, &link_path, home).map_err(|cause| entry.origin.error(format_args!("can't share it: {cause}")))?;
    }
    Ok(())
}

/// The place in the throwaway home that matches a real path. An XDG directory may lie outside the real home.
fn place_in(home: &Path, real: &Path, project: &Project) -> Option<PathBuf> {
    let moved = XDG_DIRECTORIES
        .iter()
        .filter_map(|(name, place)| Some((project.environment.absolute_path(name)?, home.join(place))));
    let mut places = moved.chain(project.homes.iter().map(|own| (own.clone(), home.to_owned())));
    let place = places.find_map(|(from, to)| Some(to.join(real.strip_prefix(from).ok()?)));
    place.filter(|place| !place.iter().any(|name| name == ".."))
}

fn link(real: &Path, link_path: &Path, home: &Path) -> io::Result<()> {
    // Below another shared path the file is visible already, and replacing it would delete the real one.
    if link_path.ancestors().take_while(|step| *step != home).any(Path::is_symlink) {
        return Ok(());
    }
    if !real.exists() {
        // Create a missing path only in the cache. Anywhere else, it might be meant to be a file.
        if !link_path.starts_with(home.join(".cache")) || text::bytes(real).iter().any(|byte| b"*?[".contains(byte)) {
            return Err(io::Error::other("it does not exist; make it first, and use no glob"));
        }
        fs::create_dir_all(real)?;
    }
    let _ = fs::remove_dir_all(link_path).or_else(|_| fs::remove_file(link_path));
    fs::create_dir_all(link_path.parent().unwrap_or(home))?;
    std::os::unix::fs::symlink(real, link_path)
}
