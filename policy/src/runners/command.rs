//! Tells from a command's words alone whether it runs tests.
//!
//! A pattern is words with spaces between them, in which `*` stands for any text:
//!
//! | pattern | the command that it matches |
//! |---|---|
//! | `pytest` | The program has this file name. |
//! | `*/bin/jest.js` | The program has this path. |
//! | `cargo test` | Also, `test` is its first argument that is no option. |
//! | `mvn ... test` | Also, `test` is any of its arguments. |
//!
//! A script or a module counts as the program too, so `python -m coverage run -m pytest` matches `pytest`.

use super::Runner;
use crate::buffer::file_name;

/// A program that runs a script or a module, which is its first argument that is no option.
struct Interpreter {
    /// Patterns for its file name.
    names: &'static [&'static str],
    /// The argument that must come before the script, as in `bundle exec`.
    subcommand: Option<&'static str>,
    /// The options whose value is the next word.
    with_value: &'static [&'static str],
    /// The options after which there is no script, because the code is on the command line.
    with_code: &'static [&'static str],
}

const PLAIN: Interpreter = Interpreter { names: &[], subcommand: None, with_value: &[], with_code: &[] };

const INTERPRETERS: &[Interpreter] = &[
    Interpreter { names: &["python*", "pypy*"], with_value: &["-W", "-X"], with_code: &["-c"], ..PLAIN },
    Interpreter {
        names: &["coverage", "coverage3", "run_coverage.py"],
        subcommand: Some("run"),
        with_value: &["--source", "--include", "--omit", "--rcfile", "--data-file", "--context", "--concurrency"],
        ..PLAIN
    },
    Interpreter { names: &["pdb", "cProfile"], with_value: &["-c", "-o", "-s"], ..PLAIN },
    Interpreter {
        names: &["debugpy", "pydevd.py"],
        with_value: &[
            "--connect",
            "--listen",
            "--configure-*",
            "--adapter-access-token",
            "--parent-session-pid",
            "--log-to",
            "--client",
            "--port",
        ],
        with_code: &["-c"],
        ..PLAIN
    },
    Interpreter {
        names: &["node", "nodejs"],
        with_value: NODE_WITH_VALUE,
        with_code: &["-e", "--eval", "-p", "--print"],
        ..PLAIN
    },
    Interpreter { names: &["ruby*", "jruby", "perl*"], with_value: &["-I", "-r", "-C"], with_code: &["-e"], ..PLAIN },
    Interpreter { names: &["bundle", "bundle?.*", "bundler"], subcommand: Some("exec"), ..PLAIN },
    Interpreter { names: &["php", "php?.*"], with_value: &["-d", "-c"], with_code: &["-r"], ..PLAIN },
    // It runs its program inside its own process, as an interpreter does.
    Interpreter { names: &["valgrind"], ..PLAIN },
    Interpreter { names: &["sh", "bash", "dash", "zsh"], with_value: &["-*o"], with_code: &["-c", "-?c"], ..PLAIN },
];

/// A value that is missing here would be taken for the script, and hide the runner. A test compares this with `node --help`.
#[rustfmt::skip]
const NODE_WITH_VALUE: &[&str] = &[
    "-C", "--conditions", "-r", "--require", "--import", "--*loader", "--env-file*", "--run", "--title", "--input-type",
    "--test-concurrency", "--test-coverage-branches", "--test-coverage-exclude", "--test-coverage-functions",
    "--test-coverage-include", "--test-coverage-lines", "--test-global-setup", "--test-random-seed", "--test-reporter*",
    "--test-rerun-failures", "--test-shard", "--test-timeout", "--*-isolation", "--*-pattern", "--*-tag-filter",
    "--bench-reporter*", "--bench-samples", "--bench-warmup", "--watch-kill-signal", "--watch-path", "--allow-fs-read",
    "--allow-fs-write", "--*-dir", "--*-port", "--build-snapshot-config", "--experimental-sea-config",
    "--openssl-config", "--*-prof-interval", "--*-prof-name", "--build-sea", "--disable-proto", "--disable-warning",
    "--dns-result-order", "--experimental-config-file", "--experimental-default-type", "--experimental-package-map",
    "--experimental-policy", "--heapsnapshot-*", "--inspect-publish-uid", "--localstorage-file",
    "--max-http-header-size", "--max-old-space-size-percentage", "--network-*-timeout", "--policy-integrity",
    "--redirect-warnings", "--report-directory", "--report-filename", "--report-signal", "--secure-heap*",
    "--snapshot-blob", "--tls-cipher-list", "--tls-keylog", "--trace-event-categories", "--trace-require-module",
    "--unhandled-rejections", "--use-largepages", "--v8-pool-size", "--vfs-*",
];

/// The options of other programs whose value is the next word, where that could be taken for a subcommand or a class.
const WITH_VALUE: &[&str] = &[
    "-C",
    "-Z",
    "--color",
    "--config",
    "--cwd",
    "-cp",
    "-classpath",
    "--class-path",
    "--module-path",
    "-p",
    "-x",
    "--exclude-task",
];
/// A runner that has only one of these arguments runs no test.
const QUESTIONS: &[&str] = &["--version", "--help", "-h", "--init"];

/// The runner that a command starts.
pub fn recognise<'a>(mut words: impl Iterator<Item = &'a [u8]> + Clone) -> Option<&'static Runner> {
    let mut program = words.next()?;
    loop {
        let interpreter = Interpreter::called(program);
        let script = interpreter.and_then(|interpreter| interpreter.script(words.clone()));
        // What follows a script is that script's own.
        let arguments = words.clone().take(script.map_or(usize::MAX, |(position, _)| position));
        let has = |pattern: &&str| matches_command(pattern.as_bytes(), program, arguments.clone());
        if let Some(runner) = Runner::all().find(|runner| runner.commands.iter().any(has)) {
            let mut rest = words.clone();
            let is_question = match (rest.next(), rest.next()) {
                (Some(b"init"), _) => runner.has_init_command,
                (Some(only), None) => is_any(QUESTIONS, only),
                _ => false,
            };
            let runs_none =
                words.take_while(|word| !is_any(&["--", "-args"], word)).any(|word| is_any(runner.unless, word));
            return (!is_question && !runs_none).then_some(runner);
        }
        let (position, name) = script?;
        words.nth(position);
        program = name;
    }
}

/// The script that a command runs, if its program is an interpreter.
pub fn script_of<'a>(mut words: impl Iterator<Item = &'a [u8]>) -> Option<&'a [u8]> {
    Interpreter::called(words.next()?)?.script(words).map(|(_, script)| script)
}

/// Whether the word after this option of an interpreter's is the option's value.
pub fn takes_value(program: &[u8], option: &[u8]) -> bool {
    Interpreter::called(program).is_some_and(|interpreter| interpreter.takes_value(option))
}

impl Interpreter {
    fn called(program: &[u8]) -> Option<&'static Self> {
        let name = file_name(program);
        INTERPRETERS.iter().find(|interpreter| is_any(interpreter.names, name))
    }

    fn takes_value(&self, option: &[u8]) -> bool {
        !option.contains(&b'=') && is_any(self.with_value, option)
    }

    /// The script or module among these arguments, and its position.
    fn script<'a>(&self, arguments: impl Iterator<Item = &'a [u8]>) -> Option<(usize, &'a [u8])> {
        let (mut arguments, mut subcommand) = (arguments.enumerate(), self.subcommand);
        while let Some((position, word)) = arguments.next() {
            match word {
                _ if is_any(self.with_code, word) => return None,
                _ if self.takes_value(word) => _ = arguments.next(),
                [b'-', b'm', module @ ..] if !module.is_empty() => return Some((position, module)),
                [b'-', ..] => {}
                _ => match subcommand.take() {
                    Some(expected) if word == expected.as_bytes() => {}
                    Some(_) => return None,
                    None => return Some((position, word)),
                },
            }
        }
        None
    }
}

fn matches_command<'a>(pattern: &[u8], program: &[u8], mut arguments: impl Iterator<Item = &'a [u8]>) -> bool {
    let mut parts = pattern.split(|&byte| byte == b' ');
    let first = parts.next().unwrap_or_default();
    if !matches_path(first, program) {
        return false;
    }
    let (wanted, is_anywhere) = match parts.next() {
        None => return true,
        Some(b"...") => (parts.next().unwrap_or_default(), true),
        Some(subcommand) => (subcommand, false),
    };
    while let Some(word) = arguments.next() {
        if matches(wanted, word) {
            return true;
        } else if is_any(WITH_VALUE, word) {
            arguments.next();
        // `+` chooses a toolchain, as in `cargo +nightly test`.
        } else if !is_anywhere && !matches!(word, [b'-' | b'+', ..]) {
            return false;
        }
    }
    false
}

/// A pattern with no slash is for the file's name.
pub(super) fn matches_path(pattern: &[u8], path: &[u8]) -> bool {
    matches(pattern, if pattern.contains(&b'/') { path } else { file_name(path) })
}

fn is_any(patterns: &[&str], word: &[u8]) -> bool {
    patterns.iter().any(|pattern| matches(pattern.as_bytes(), word))
}

/// In a pattern, `*` stands for any text and `?` for one byte. The glob crates all need a heap.
fn matches(pattern: &[u8], text: &[u8]) -> bool {
    match (pattern, text) {
        ([b'*', rest @ ..], _) => (0..=text.len()).any(|skipped| matches(rest, &text[skipped..])),
        ([wanted, pattern @ ..], [byte, text @ ..]) => (wanted == byte || *wanted == b'?') && matches(pattern, text),
        _ => pattern.is_empty() && text.is_empty(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn runner_of(command: &str) -> Option<&'static str> {
        recognise(command.split(' ').map(str::as_bytes)).map(|runner| runner.name)
    }

    #[test]
    fn a_runner_is_recognised_however_it_is_spelled() {
        let cases = [
            ("/env/bin/python3.12 -X dev /env/bin/pytest -q", "pytest"),
            ("python -mpytest", "pytest"),
            ("python -m coverage run --source acme -m pytest", "pytest"),
            ("python /x/debugpy --connect 127.0.0.1:5678 --configure-qt none /x/run_pytest_script.py", "pytest"),
            ("python pydevd.py --multiprocess --client 127.0.0.1 --port 4 --file /x/_jb_pytest_runner.py", "pytest"),
            ("python manage.py test", "unittest"),
            ("target/debug/deps/acme-0123456789abcdef --exact a", "cargo test"),
            ("go test . -args -c", "go test"),
            ("node node_modules/.bin/vitest run", "vitest"),
            ("node --experimental-vm-modules node_modules/jest/bin/jest.js", "jest"),
            ("node --test-reporter tap --test", "node:test"),
            ("node --test-reporter=tap node_modules/.bin/mocha", "mocha"),
            ("node /x/node_modules/@playwright/test/cli.js test", "Playwright"),
            ("cargo +nightly --color never test --lib", "cargo test"),
            ("cargo-nextest nextest run", "cargo-nextest"),
            ("go -C acme test ./...", "go test"),
            ("/bin/sh ./gradlew clean :app:test", "JUnit"),
            ("java -jar junit-platform-console-standalone.jar", "JUnit"),
            ("ruby3.1 /usr/bin/bundle exec rspec", "RSpec"),
            ("bash /usr/bin/bats test", "bats"),
            ("ctest -V", "ctest"),
            ("pytest init", "pytest"),
            ("jest init", "jest"),
        ];
        for (command, expected) in cases {
            assert_eq!(runner_of(command), Some(expected), "{command}");
        }
    }

    #[test]
    fn a_command_that_only_mentions_a_runner_is_none() {
        let commands = [
            "git commit -m pytest",
            "python -m pip install pytest",
            "python -c pytest",
            "python -m ruff check test_acme.py",
            "python -m coverage report test_acme.py",
            "python manage.py migrate test",
            "pytest --version",
            "vim test_acme.py",
            "node cli.js --test",
            "npm install jest",
            "node node_modules/.bin/playwright install",
            "cargo add test",
            "cargo install cargo-nextest",
            "go build test",
            "go test -c -o acme.test",
            "mocha init browser-tests",
            "pytest --no-testfence",
            "gradle build -x test",
            "java -cp junit-platform-console.jar Main",
            "bundle add rspec",
            "bundle exec rubocop acme_test.rb",
            "bash -c pytest",
            "",
        ];
        for command in commands {
            assert_eq!(runner_of(command), None, "{command}");
        }
    }
}
