//! Gives every option its `TESTFENCE_*` variable, by turning variables into flags that come before
//! the user's own. A later flag wins, and lists add up.

use std::ffi::{OsStr, OsString};

use clap::{Arg, ArgAction, Command};

use crate::config::Environment;
use crate::error::{Error, Result};
use crate::{report, text};

const PREFIX: &str = "TESTFENCE_";

/// The name and the value of an option's variable, if that is set.
pub fn variable_of<'a>(option: &Arg, environment: &'a Environment) -> Option<(String, &'a OsStr)> {
    let name = name_of(option)?;
    environment.non_empty(&name).map(|value| (name, value))
}

fn name_of(option: &Arg) -> Option<String> {
    let long = option.get_long().filter(|&long| long != "help")?;
    Some(PREFIX.to_owned() + &long.to_uppercase().replace('-', "_"))
}

/// Only a near miss is named, since runs, adapters and users' own scripts have other variables with the prefix.
fn warn_of_misspellings(command: &Command, environment: &Environment) {
    let known = Vec::from_iter(command.get_arguments().filter_map(name_of));
    for name in environment.names().map(text::of).filter(|name| name.starts_with(PREFIX) && !known.contains(name)) {
        if let Some(meant) = known.iter().find(|known| strsim::damerau_levenshtein(known, &name.to_uppercase()) <= 1) {
            report::say(&format!("warning: {name} has no effect; did you mean {meant}?"));
        }
    }
}

pub fn as_flags(command: &Command, environment: &Environment) -> Result<Vec<OsString>> {
    let mut flags = Vec::new();
    if environment.names().any(|name| text::bytes(name).starts_with(PREFIX.as_bytes())) {
        let mut command = command.clone();
        command.build();
        warn_of_misspellings(&command, environment);
        for option in command.get_arguments() {
            if let (Some(long), Some((name, value))) = (option.get_long(), variable_of(option, environment)) {
                flags.extend(flags_for(option, long, value).map_err(|cause| Error::own(format!("{name}: {cause}")))?);
            }
        }
    }
    Ok(flags)
}

fn flags_for(option: &Arg, long: &str, value: &OsStr) -> std::result::Result<Vec<OsString>, String> {
    let values: Vec<&[u8]> = match option.get_action() {
        ArgAction::SetTrue => {
            return match &*value.to_string_lossy().trim().to_lowercase() {
                "1" | "true" | "yes" | "on" => Ok(vec![format!("--{long}").into()]),
                "0" | "false" | "no" | "off" => Ok(Vec::new()),
                other => Err(format!("'{other}' is neither true nor false")),
            };
        }
        ArgAction::Append => {
            // Addresses have colons in them, and paths may have commas.
            let holds_paths = option.get_value_names().is_some_and(|names| names[0] == "PATH");
            let separators: &[u8] = if holds_paths { b":\n" } else { b",\n" };
            let items = text::bytes(value).split(|byte| separators.contains(byte));
            items.map(<[u8]>::trim_ascii).filter(|item| !item.is_empty()).collect()
        }
        _ => vec![text::bytes(value)],
    };
    // Parse each value by itself first, so that an error can name the variable.
    let single_option =
        Arg::new(option.get_id().clone()).long(long.to_owned()).value_parser(option.get_value_parser().clone());
    let mut validator = Command::new("testfence").arg(single_option);
    let mut flags = Vec::new();
    for value in values {
        let mut flag = OsString::from(format!("--{long}="));
        flag.push(text::path(value));
        validator.try_get_matches_from_mut([OsStr::new("testfence"), &flag]).map_err(|error| {
            let message = error.to_string();
            let cause = message.split("\n\nFor more").next().unwrap_or_default();
            cause.trim_start_matches("error: ").to_owned()
        })?;
        flags.push(flag);
    }
    Ok(flags)
}
