//! The channels through which an editor hears from the tests that it has started.
//!
//! They were all there before the run, and so would be live. Each is allowed by its exact path or port.

use std::fs::FileType;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::address::Address;
use super::{Effect, PolicyBuilder, Role, Rule};
use crate::config::Environment;
use crate::error::{Context, Result};
use crate::os::IfPresent;
use crate::text;

const RESULTS_VARIABLE: &str = "TEST_RUN_PIPE";
const IDS_VARIABLE: &str = "RUN_TEST_IDS_PIPE";
/// How VS Code's name for a file of test ids starts. The launcher deletes that file.
const IDS_FILE_PREFIX: &[u8] = b"test-ids-";

/// One entry of `VSCODE_INSPECTOR_OPTIONS`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InspectorOptions {
    inspector_ipc: PathBuf,
}

impl PolicyBuilder {
    /// Allows the channels that variables name. A variable that names an ordinary file or a folder allows nothing.
    pub(super) fn allow_editors_channels(&mut self) -> Result<()> {
        let environment = self.settings().project.environment.clone();
        let rule = |path: &Path| Rule::built_in(Effect::Allow, text::of(path), Role::Plain, "is your editor's channel");
        for name in [RESULTS_VARIABLE, IDS_VARIABLE] {
            let Some(path) = environment.absolute_path(name) else { continue };
            let is_ids_file = name == IDS_VARIABLE
                && path.file_name().is_some_and(|file| text::bytes(file).starts_with(IDS_FILE_PREFIX));
            match file_type(&path)? {
                Some(kind) if kind.is_socket() => self.add_socket_rule(rule(&path), &path)?,
                Some(kind) if kind.is_fifo() || kind.is_file() && is_ids_file => {
                    self.add_write_rule(rule(&path), &path)?;
                }
                _ => {}
            }
        }
        for path in inspector_sockets(&environment) {
            if file_type(&path)?.is_some_and(|kind| kind.is_socket()) {
                self.add_socket_rule(rule(&path), &path)?;
            }
        }
        match environment.get("PYCHARM_DISPLAY_PORT").and_then(|port| address("", &text::of(port))) {
            Some(address) => self.allow_address(address, "is where your editor shows plots"),
            None => Ok(()),
        }
    }

    /// Allows the port of the debugger that a command line connects to. Debugged subprocesses connect to the same one.
    pub fn allow_debugger_of(&mut self, words: &[String]) -> Result<()> {
        debugger_in(words).map_or(Ok(()), |(host, port)| self.allow_debugger(host, port))
    }

    pub fn allow_debugger(&mut self, host: &str, port: &str) -> Result<()> {
        address(host, port).map_or(Ok(()), |address| self.allow_address(address, "is your debugger"))
    }

    fn allow_address(&mut self, address: String, because: &'static str) -> Result<()> {
        self.add_address_rule(Rule::built_in(Effect::Allow, address, Role::Plain, because))
    }
}

/// A symlink is not followed, since it could make a harmless name stand for a live file.
fn file_type(path: &Path) -> Result<Option<FileType>> {
    let entry = path.symlink_metadata().if_present().context(format_args!("look at {}", text::of(path)))?;
    Ok(entry.map(|entry| entry.file_type()))
}

/// The sockets of VS Code's JavaScript debugger. Its variable has JSON objects, with three colons between them.
fn inspector_sockets(environment: &Environment) -> Vec<PathBuf> {
    let value = environment.get("VSCODE_INSPECTOR_OPTIONS").map(text::of).unwrap_or_default();
    let entries = value.split(":::").filter_map(|entry| serde_json::from_str::<InspectorOptions>(entry).ok());
    entries.map(|options| options.inspector_ipc).filter(|path| path.is_absolute()).collect()
}

/// The text of a rule for one port of one host. `None` for anything else, which the debugger will refuse by itself.
fn address(host: &str, port: &str) -> Option<String> {
    let port: u16 = port.parse().ok().filter(|&port| port != 0)?;
    let host = if host.is_empty() { "127.0.0.1" } else { host.trim_matches(['[', ']']) };
    let address = if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
    (!host.contains(['*', '/']) && Address::parse(&address).is_ok()).then_some(address)
}

/// The host and the port in `debugpy --connect [HOST:]PORT` or `pydevd.py --client HOST --port PORT`.
fn debugger_in(words: &[String]) -> Option<(&str, &str)> {
    let is_called = |word: &str, names: &[&str]| names.iter().any(|name| Path::new(word).ends_with(name));
    let is_debugpy = |word: &str| is_called(word, &["debugpy", "debugpy/__main__.py"]);
    let position = words.iter().position(|word| is_debugpy(word) || is_called(word, &["pydevd", "pydevd.py"]))?;
    let options = &words[position + 1..];
    if is_debugpy(&words[position]) {
        let address = value_of("--connect", options, &["-m", "-c"])?;
        return Some(address.rsplit_once(':').unwrap_or(("", address)));
    }
    Some((value_of("--client", options, &["--file"])?, value_of("--port", options, &["--file"])?))
}

/// Finds one of a debugger's own options. Those end at one of `last`, or at a word that is no option's value.
fn value_of<'a>(option: &str, words: &'a [String], last: &[&str]) -> Option<&'a str> {
    const SWITCHES: [&str; 2] = ["--wait-for-client", "--log-to-stderr"];
    let mut may_be_value = false;
    for (position, word) in words.iter().enumerate() {
        if word == option {
            return words.get(position + 1).map(String::as_str);
        }
        if last.contains(&word.as_str()) || !word.starts_with('-') && !may_be_value {
            return None;
        }
        may_be_value = word.starts_with('-') && !SWITCHES.contains(&word.as_str());
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_debuggers_own_options_name_its_address() {
        let cases = [
            ("python -X frozen_modules=off /x/debugpy --connect 127.0.0.1:5678 a.py", Some("127.0.0.1:5678")),
            ("uv run python -m debugpy --wait-for-client --connect 5678 -m pytest", Some("127.0.0.1:5678")),
            ("python /x/debugpy/__main__.py --log-to /tmp --connect [::1]:5678 a.py", Some("[::1]:5678")),
            ("python /x/pydevd.py --multiprocess --client localhost --port 5678 --file a.py", Some("localhost:5678")),
            ("python -m debugpy --listen 5678 a.py --connect 5432", None),
            ("python -m debugpy --listen 5678 --wait-for-client a.py --connect 5432", None),
            ("python -m debugpy --listen 5678 -m pytest --connect 5432", None),
            ("python pydevd.py --port 5678 --file a.py --client 127.0.0.1", None),
            ("python -m debugpy --connect 10.0.0.0/8:5678 a.py", None),
            ("python -m debugpy --connect *.example.com:5678 a.py", None),
            ("python -m debugpy --connect 127.0.0.1:many a.py", None),
            ("pytest --connect 127.0.0.1:5432", None),
        ];
        for (line, expected) in cases {
            let words = Vec::from_iter(line.split(' ').map(str::to_owned));
            let found = debugger_in(&words).and_then(|(host, port)| address(host, port));
            assert_eq!(found.as_deref(), expected, "{line}");
        }
    }
}
