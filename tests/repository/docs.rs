//! Holds the manual to the product: its policies parse, its commands run, and its links lead somewhere.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{World, in_namespaces, repository};

struct Page {
    path: PathBuf,
    /// The lines outside fenced blocks.
    prose: Vec<String>,
    /// Each fenced block's language and text.
    blocks: Vec<(String, String)>,
}

impl Page {
    fn read(path: PathBuf) -> Self {
        let text = fs::read_to_string(&path).unwrap();
        let (mut prose, mut blocks, mut lines) = (Vec::new(), Vec::new(), text.lines());
        while let Some(line) = lines.next() {
            if let Some(language) = line.strip_prefix("```") {
                let body: Vec<_> = lines.by_ref().take_while(|line| *line != "```").collect();
                blocks.push((language.to_owned(), body.join("\n")));
            } else {
                prose.push(line.to_owned());
            }
        }
        Self { path, prose, blocks }
    }

    /// The headings, as GitHub spells them in a link.
    fn anchors(&self) -> impl Iterator<Item = String> {
        self.prose.iter().filter(|line| line.starts_with('#')).map(|line| {
            let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
        })
    }

    fn relative_links(&self) -> impl Iterator<Item = &str> {
        let tails = self.prose.iter().flat_map(|line| line.split("](").skip(1));
        tails.filter_map(|tail| Some(tail.split_once(')')?.0)).filter(|link| !link.contains("://"))
    }
}

fn pages() -> Vec<Page> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain([repository("README.md").into()]).map(Page::read).collect()
}

fn blocks(language: &str) -> Vec<String> {
    let all = pages().into_iter().flat_map(|page| page.blocks);
    let found: Vec<_> = all.filter(|(own, _)| own == language).map(|(_, text)| text).collect();
    assert!(!found.is_empty(), "the manual has no {language} block");
    found
}

/// The file that a block's first line names, as in `# pyproject.toml`.
fn named_file(block: &str) -> Option<&str> {
    block.lines().next()?.strip_prefix("# ").filter(|name| name.ends_with(".toml") && !name.contains(' '))
}

/// Whether `line` is `shown`, in which `…` stands for any text.
fn reads_as(line: &str, shown: &str) -> bool {
    let Some((start, more)) = shown.split_once('…') else { return line == shown };
    line.strip_prefix(start)
        .is_some_and(|rest| (0..=rest.len()).flat_map(|at| rest.get(at..)).any(|end| reads_as(end, more)))
}

#[test]
fn every_policy_sample_is_accepted() {
    let world = World::new();
    world.write(".env", "MYAPP_MODE=shipped\n");
    for block in blocks("toml") {
        assert!(block.parse::<toml::Table>().is_ok(), "this is not TOML:\n{block}");
        let name = named_file(&block).unwrap_or("testfence.toml");
        if name == "testfence.toml" || block.contains("[tool.testfence") {
            world.write(name, &block);
            world.testfence(&["policy", "--config", name]).assert_status(0);
        }
    }
}

#[test]
fn every_console_command_succeeds_and_prints_what_is_shown() {
    // One of them hits a ceiling, which kills.
    in_namespaces(|| {
        for block in blocks("console") {
            let world = World::with_testfence_on_path();
            assert!(block.starts_with("$ "), "a console block starts with a command:\n{block}");
            for step in block[2..].split("\n$ ") {
                let mut lines = step.lines();
                let run = world.unguarded().sh(lines.next().unwrap());
                run.assert_status(0);
                for shown in lines {
                    let mut printed = run.stdout.lines().chain(run.stderr.lines());
                    assert!(printed.any(|line| reads_as(line, shown)), "no line {shown:?}{run}");
                }
            }
        }
    });
}

#[test]
fn the_readmes_report_is_what_the_example_gives() {
    let world = World::new();
    world.copy_project("../../examples/acme");
    world.write("~/.config/acme/token", "my-real-token\n");
    let readme = Page::read(repository("README.md").into());
    world.guarded(&[]).run(&["pytest", "-q"]).assert_status(1).assert_stderr_has(&readme.blocks[0].1);
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in page.relative_links() {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            if !target.exists() || !anchor.is_empty() && !Page::read(target).anchors().any(|own| own == anchor) {
                broken.push(format!("{}: {link}", page.path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links: {broken:#?}");
}

#[test]
fn the_readme_lists_every_page() {
    let readme = Page::read(repository("README.md").into());
    for page in pages().iter().filter(|page| page.path != readme.path) {
        let is_listed = readme.relative_links().any(|link| page.path.ends_with(Path::new(link)));
        assert!(is_listed, "the README has no link to {}", page.path.display());
    }
}

fn long_options(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.filter(|word| word.starts_with("--") && !word.ends_with('-')).collect()
}

#[test]
fn the_reference_has_every_command_and_option() {
    let (world, reference) = (World::new(), fs::read_to_string(repository("docs/commands.md")).unwrap());
    let mut help = world.testfence(&["--help"]).stdout.clone();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = listed.map_while(|line| line.split_whitespace().next()).map(str::to_owned).collect();
    assert!(commands.contains(&"run".to_owned()), "no commands in:\n{help}");
    for command in &commands {
        assert!(reference.contains(&format!("`testfence {command}")), "docs/commands.md lacks `testfence {command}`");
        help += &world.testfence(&["help", command]).assert_status(0).stdout;
    }
    assert_eq!(long_options(&reference), long_options(&help), "docs/commands.md and --help differ");
}
