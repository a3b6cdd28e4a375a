//! Cargo's target directory, where an option or a configuration file has moved it out of the project.

use std::path::{Path, PathBuf};

use super::{Effect, PolicyBuilder, Role, Rule};
use crate::config::project::Project;
use crate::error::Result;
use crate::text;

impl PolicyBuilder {
    /// Only for a command that is cargo itself, so that no other run has to read these files.
    pub fn allow_cargo_target_of(&mut self, words: &[String]) -> Result<()> {
        if !words
            .first()
            .is_some_and(|program| ["cargo", "cargo-nextest"].iter().any(|name| Path::new(program).ends_with(name)))
        {
            return Ok(());
        }
        let project = &self.settings().project;
        // Cargo tags the directories that it makes. Any other may hold a person's own files.
        let directory = by_option(words, project).or_else(|| by_file(project));
        let Some(directory) = directory.filter(|directory| directory.join("CACHEDIR.TAG").is_file()) else {
            return Ok(());
        };
        let rule = Rule::built_in(Effect::Allow, text::of(&directory), Role::Plain, "is cargo's target directory");
        self.add_write_rule(rule, &directory)
    }
}

fn by_option(words: &[String], project: &Project) -> Option<PathBuf> {
    let mut own = words.iter().take_while(|word| *word != "--").skip_while(|word| !word.starts_with("--target-dir"));
    let option = own.next()?;
    Some(project.cwd.join(option.strip_prefix("--target-dir=").or_else(|| own.next().map(String::as_str))?))
}

/// A file that can't be read gives nothing, and cargo will say what is wrong with it.
fn by_file(project: &Project) -> Option<PathBuf> {
    let home = project.environment.absolute_path("CARGO_HOME").or_else(|| Some(project.home()?.join(".cargo")));
    project.cwd.ancestors().map(|folder| folder.join(".cargo")).chain(home).find_map(|folder| {
        let content =
            ["config", "config.toml"].iter().find_map(|name| std::fs::read_to_string(folder.join(name)).ok())?;
        let settings: toml::Table = content.parse().ok()?;
        Some(folder.parent()?.join(settings.get("build")?.get("target-dir")?.as_str()?))
    })
}
