//! The commands that describe testfence to other programs.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use schemars::generate::SchemaSettings;

use crate::cli::Cli;
use crate::config::file::File;
use crate::error::{Context, Result};

const EXIT_STATUSES: [(&str, &str); 5] = [
    ("0", "CMD succeeded, and nothing leaked. If CMD fails, its own status is kept (128+N for signal N)."),
    ("23", "CMD succeeded, but there was a leak or a stale baseline entry."),
    ("124", "A ceiling on time or memory was hit."),
    ("125", "testfence's own error, bad usage included. CMD was not started."),
    ("126, 127", "CMD can't be run, or was not found."),
];

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the script that completes testfence's commands and options in a shell
    Completions { shell: Shell },
    /// Print the man page: testfence man | man -l -
    Man,
    /// Print the JSON Schema of testfence.toml, for editors
    Schema,
}

pub fn run(command: Command) -> Result<u8> {
    let text = match command {
        Command::Completions { shell } => completions(shell),
        Command::Man => man_page().context("write the man page")?,
        Command::Schema => schema()?,
    };
    super::print(&String::from_utf8_lossy(&text)).map(|()| 0)
}

/// The command line as users write it, with the options of `run` at the top as well.
fn command_line() -> clap::Command {
    let run = super::run::Options::augment_args(clap::Command::new("run"));
    Cli::command().args(run.get_arguments().filter(|argument| !argument.is_positional()))
}

fn completions(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command_line(), "testfence", &mut script);
    script
}

/// One page for all the commands, so that it can be piped to `man`.
fn man_page() -> std::io::Result<Vec<u8>> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let (man, mut page) = (Man::new(cli.clone()), Vec::new());
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;

    let mut roff = Roff::new();
    roff.control("SH", ["SYNOPSIS"]).text([bold("testfence"), roman(" [OPTIONS] -- CMD...")]);
    roff.control("br", []).text([bold("testfence"), roman(" COMMAND [OPTIONS]")]);
    roff.control("SH", ["COMMANDS"]);
    let mut described = Vec::new();
    for command in cli.get_subcommands().filter(|command| !command.is_hide_set()) {
        roff.control("SS", [command.get_name()]).text([roman(command.get_about().unwrap_or_default().to_string())]);
        let mut shared = Vec::new();
        for argument in command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "help") {
            let entry = (argument.to_string(), help(argument));
            let (usage, description) = &entry;
            if described.contains(&entry) {
                shared.push(argument.get_long().map_or(usage.clone(), |long| format!("--{long}")));
            } else {
                roff.control("TP", []).text([bold(usage)]).text([roman(description)]);
                described.push(entry);
            }
        }
        if !shared.is_empty() {
            roff.control("PP", []).text([roman(format!("As above: {}.", shared.join(", ")))]);
        }
    }
    roff.control("SH", ["EXIT STATUS"]);
    for (status, meaning) in EXIT_STATUSES {
        roff.control("TP", []).text([bold(status)]).text([roman(meaning)]);
    }
    roff.control("SH", ["ENVIRONMENT"]).text([roman(
        "Each option has a variable: --mode is TESTFENCE_MODE, and so on. Flags beat variables, variables beat the \
         file, and lists add up. NO_COLOR turns colour off.",
    )]);
    roff.control("SH", ["FILES"]).text([roman(
        "The policy is the nearest testfence.toml from the working directory up to the project root, or else \
         [tool.testfence] in pyproject.toml.",
    )]);
    roff.to_writer(&mut page).map(|()| page)
}

fn help(argument: &clap::Arg) -> String {
    let help = argument.get_help().unwrap_or_default().to_string();
    let values: Vec<_> = argument.get_possible_values().iter().map(|value| value.get_name().to_owned()).collect();
    if values.is_empty() || argument.is_hide_possible_values_set() {
        return help;
    }
    format!("{help} [one of: {}]", values.join(", ")).trim_start().to_owned()
}

fn schema() -> Result<Vec<u8>> {
    // Editors' TOML plugins support no later draft of JSON Schema.
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<File>();
    schema.insert("title".into(), "testfence.toml".into());
    let mut text = serde_json::to_vec_pretty(&schema).context("write the schema")?;
    text.push(b'\n');
    Ok(text)
}
