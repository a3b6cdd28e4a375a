//! The command line.

mod commands;
mod variables;

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use self::commands::dispatch;
use crate::config::Environment;
use crate::error::Result;
use crate::report::Secrets;
use crate::text;

/// Stops a test suite from touching your real home, servers and tools.
#[derive(Parser)]
#[command(
    name = "testfence",
    version,
    args_override_self = true,
    override_usage = "testfence [OPTIONS] -- CMD...\n       testfence <COMMAND>",
    after_help = "`testfence run --help` lists the options. Each also has a variable: --mode is TESTFENCE_MODE, and so on.\n\
        The modes `tripwire` and `audit` really write. To let a suite that leaks run harmlessly, use --mode shadow or `testfence learn`."
)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Build only the chosen command's options, because building them all would slow every start.
#[derive(Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Run a command under guard (the default)
    Run(commands::run::Options),
    /// Run a command once, harmlessly, and propose a policy and a baseline under which it passes
    Learn(commands::learn::Options),
    /// Run a shell, an editor or a script unguarded, and guard each test runner that it starts
    Auto(commands::auto::Options),
    #[command(name = testfence_policy::auto::RUN_COMMAND, hide = true)]
    AutoRun(commands::auto::Handover),
    #[cfg(target_os = "macos")]
    #[command(name = testfence_policy::auto::TWIN_COMMAND, hide = true)]
    AutoTwin(commands::auto::Handover),
    #[command(hide = true)]
    Attach(commands::attach::Options),
    #[command(hide = true)]
    AttachedRun(commands::attach::Options),
    #[command(name = crate::os::LOOK_UP_COMMAND, hide = true)]
    LookUp(commands::look_up::Options),
    /// Print the verdict on a path, program or address, and the rule behind it
    Explain(commands::explain::Options),
    /// Print the policy in force, built-in rules included, as a testfence.toml
    Policy(commands::policy::Options),
    /// Say which lanes and which kind of shadow work on this machine, and prove it with a real leak
    Doctor,
    /// Guard later commands through variables alone: eval "$(testfence start)"
    Start(commands::start::Options),
    /// End what `start` began, and report as a run would
    Stop(commands::stop::Options),
    /// Remove what interrupted runs left, and list it
    Prune(commands::prune::Options),
    /// Merge the JSON reports of several shards, and exit as one run would
    Report(commands::report::Options),
    /// Write a starting testfence.toml
    Init,
    #[command(flatten)]
    Describing(commands::describing::Command),
}

pub fn parse(environment: &Environment) -> Result<Command> {
    let mut words: Vec<OsString> = std::env::args_os().collect();
    let first = words.get(1).map(|word| word.to_string_lossy().into_owned()).unwrap_or_default();
    // A path needs no `--`: that is how cargo calls a runner, and `go test` its `-exec`.
    if first.contains('/') || first.starts_with('-') && !matches!(&*first, "-h" | "--help" | "-V" | "--version") {
        words.insert(1, "run".into());
    }
    if words.get(1).is_some_and(|name| name == "run") {
        words.splice(2..2, commands::auto::inherited_flags(environment)?.unwrap_or_default());
    }
    parse_words(words, environment)
}

fn parse_words(mut words: Vec<OsString>, environment: &Environment) -> Result<Command> {
    let mut cli = Cli::command();
    // Each run that `auto` starts reads the variables for itself.
    if let Some(command) = words.get(1).filter(|name| *name != "auto").and_then(|name| cli.find_subcommand(name)) {
        words.splice(2..2, variables::as_flags(command, environment)?);
    }
    let matches = cli.try_get_matches_from_mut(&words).map_err(|mut error| {
        if error.kind() == ErrorKind::InvalidSubcommand {
            let command = Vec::from_iter(words[1..].iter().map(text::of));
            let masked = Secrets::of_variables(environment.iter()).command_line(&command);
            let quoted = Vec::from_iter(masked.iter().map(|word| text::quoted(word.as_bytes())));
            let tip = format!("to guard a command, put -- before it: testfence -- {}", quoted.join(" "));
            let tips = clap::error::ContextValue::StyledStrs(vec![tip.into()]);
            error.insert(clap::error::ContextKind::Suggested, tips);
        }
        error
    })?;
    let command = Cli::from_arg_matches(&matches)?.command;
    if let Command::Run(options)
    | Command::Learn(commands::learn::Options { run: options, .. })
    | Command::Auto(commands::auto::Options { run: options, .. }) = &command
    {
        options.check_command(&words)?;
    }
    Ok(command)
}
