//! Finds the runner in a command that starts it where no preloaded library can follow.

use super::{Runner, recognise};
use crate::buffer::file_name;

/// These start a command as another user, and the loader then ignores `LD_PRELOAD`.
const AS_OTHER_USER: [&str; 3] = ["sudo", "doas", "pkexec"];
/// These start a command in a container, on another machine, or as a service.
const ELSEWHERE: [&str; 7] = ["docker", "docker-compose", "podman", "nerdctl", "kubectl", "ssh", "systemd-run"];
/// After one of these words, a runner's name is that of a package or an image.
const NO_COMMAND_FOLLOWS: [&str; 9] = ["install", "uninstall", "add", "remove", "build", "pull", "push", "logs", "rm"];

/// The runner that the command would start, and the program that puts it out of reach.
pub fn out_of_reach<'a>(mut words: impl Iterator<Item = &'a [u8]> + Clone) -> Option<(&'static Runner, &'static str)> {
    let program = file_name(words.next()?);
    let find = |names: &[&'static str], word: &[u8]| names.iter().copied().find(|name| name.as_bytes() == word);
    let launcher = find(&AS_OTHER_USER, program).or_else(|| find(&ELSEWHERE, program))?;
    // ssh is often given its command as one word.
    let mut words = words.flat_map(|word| word.split(|&byte| byte == b' '));
    let (mut is_value, mut awaits_host) = (false, launcher == "ssh");
    loop {
        let (rest, word) = (words.clone(), words.next()?);
        let is_operand = !is_value && !word.starts_with(b"-") && !word.contains(&b'=');
        is_value = matches!(word, b"-u" | b"-g" | b"-p" | b"--user" | b"--name");
        match recognise(rest) {
            _ if !is_operand || core::mem::take(&mut awaits_host) => {}
            Some(runner) => return Some((runner, launcher)),
            None if AS_OTHER_USER.contains(&launcher) || find(&NO_COMMAND_FOLLOWS, word).is_some() => return None,
            None => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runner_is_told_from_a_package_or_a_file_of_that_name() {
        let cases = [
            ("sudo -u ci CI=1 python -m pytest", Some("pytest")),
            ("/usr/bin/docker compose run --rm web go test ./...", Some("go test")),
            ("ssh build-host cargo_test", Some("cargo test")),
            ("ssh -p 22 build-host cd_acme_&&_pytest", Some("pytest")),
            ("ssh ava uptime", None),
            ("sudo apt-get install bats", None),
            ("sudo vim test_acme.py", None),
            ("docker run python pip install pytest", None),
            ("docker run --name jest node", None),
            ("nice pytest", None),
        ];
        for (command, expected) in cases {
            let words = Vec::from_iter(command.split(' ').map(|word| word.replace('_', " ")));
            let found = out_of_reach(words.iter().map(String::as_bytes));
            assert_eq!(found.map(|(runner, _)| runner.name), expected, "{command}");
        }
    }
}
