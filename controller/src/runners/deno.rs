//! `deno test`, whose adapter is a script that it is told to preload.
//!
//! The adapter has only the tests' permissions. So the command is also allowed the one path through which the adapter
//! sends its messages, which does not exist.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use testfence_policy::call::RESERVED_OUTSIDE_DEV;

use super::node::bundle::{Bundle, is_preloaded, with_options};
use super::{Changes, Injection, Launch, node};
use crate::model::Runner;
use crate::text;

const BUNDLE: Bundle = Bundle {
    name: "deno/testfence.mjs",
    files: &["deno/adapter.cjs", "deno/context.cjs", "deno/permissions.cjs", "deno/runtime.cjs", "deno/watch.cjs"],
};
/// Before 2.4, `--preload` is an error. 2.4 itself opens no path that does not exist, unless it may do everything.
const OLDEST: Version = (2, 5);
/// In Deno's program, its version follows this text, as part of its user agent.
const VERSION_MARK: &[u8] = b"Deno/";
const PIECE_LEN: u64 = 256 * 1024;
/// More than the mark and a version take.
const OVERLAP_LEN: usize = 16;

/// The major and the minor number.
type Version = (u32, u32);

/// A command with no permission gets no adapter. Its tests can touch nothing, and Deno treats it differently once it
/// has any permission's flag.
pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    let is_permission = |flag: &Flag| flag.name.starts_with("allow-") || flag.name == "permission-set";
    node::is_test_command(runner, launch) && flags(&launch.words).iter().any(is_permission)
}

pub fn inject(launch: &Launch, changes: &mut Changes) -> Injection {
    let program = launch.executable().ok_or("its program can't be found")?;
    match version_of(&program).map_err(|cause| format!("can't read {}: {cause}", text::of(&program)))? {
        Some(version) if version >= OLDEST => {}
        Some((major, minor)) => return Err(format!("Deno {major}.{minor} is too old")),
        None => return Err(format!("{} is not Deno's own program", text::of(&program))),
    }
    let bundle = BUNDLE.install(launch)?;
    if !is_preloaded(launch, &bundle) {
        let mut options = permissions_for_messages(&launch.words);
        options.push(format!("--preload={bundle}"));
        changes.words = Some(with_options(launch, options));
        log::debug!("runner: its adapter comes by --preload");
    }
    Ok(Vec::new())
}

/// An option of Deno's, by its long name.
struct Flag<'a> {
    name: &'a str,
    has_list: bool,
}

/// The command's long options, and its short ones for permissions, which can be joined as in `-RW=data`.
fn flags(words: &[String]) -> Vec<Flag<'_>> {
    let mut flags = Vec::new();
    for word in words.iter().take_while(|word| *word != "--") {
        let (option, has_list) = word.split_once('=').map_or((&**word, false), |(option, _)| (option, true));
        if let Some(name) = option.strip_prefix("--") {
            flags.push(Flag { name, has_list });
        } else if let Some(letters) = option.strip_prefix('-') {
            // The rest of the word is the value of `-c` or `-L`.
            for (position, letter) in letters.char_indices().take_while(|(_, letter)| !matches!(letter, 'c' | 'L')) {
                let has_list = has_list && position + 1 == letters.len();
                flags.extend(long_name(letter).map(|name| Flag { name, has_list }));
            }
        }
    }
    flags
}

fn long_name(letter: char) -> Option<&'static str> {
    Some(match letter {
        'A' => "allow-all",
        'P' => "permission-set",
        'R' => "allow-read",
        'W' => "allow-write",
        'N' => "allow-net",
        'E' => "allow-env",
        'S' => "allow-sys",
        'I' => "allow-import",
        _ => return None,
    })
}

/// The options that let the adapter send its messages, and that change nothing else.
fn permissions_for_messages(words: &[String]) -> Vec<String> {
    let flags = flags(words);
    // A flag would replace what a set in the configuration allows.
    if flags.iter().any(|flag| matches!(flag.name, "allow-all" | "permission-set")) {
        return Vec::new();
    }
    // Deno joins the lists of a repeated flag, so a list would narrow one that allows every path.
    let allows_every_path = |name: &str| {
        flags.iter().any(|flag| flag.name == name) && !flags.iter().any(|flag| flag.name == name && flag.has_list)
    };
    let path = text::of_bytes(RESERVED_OUTSIDE_DEV);
    let needed = ["allow-read", "allow-write"].into_iter().filter(|name| !allows_every_path(name));
    needed.map(|name| format!("--{name}={}", path.trim_end_matches('/'))).collect()
}

/// Reads the version from the program's file, since the controller must not run a program that tests could have written.
fn version_of(program: &Path) -> io::Result<Option<Version>> {
    let (mut file, mut piece) = (File::open(program)?, Vec::new());
    while file.by_ref().take(PIECE_LEN).read_to_end(&mut piece)? > 0 {
        let marks = memchr::memmem::find_iter(&piece, VERSION_MARK);
        let mut versions = marks.filter_map(|start| parse_version(&piece[start + VERSION_MARK.len()..]));
        // A library in it has a user agent of its own, with a version below 1.
        if let Some(version) = versions.find(|&(major, _)| major > 0) {
            return Ok(Some(version));
        }
        piece.drain(..piece.len().saturating_sub(OVERLAP_LEN));
    }
    Ok(None)
}

fn parse_version(text: &[u8]) -> Option<Version> {
    let mut parts = text[..text.len().min(OVERLAP_LEN)].split(|&byte| byte == b'.');
    let mut number = || str::from_utf8(parts.next()?).ok()?.parse().ok();
    let version = (number()?, number()?);
    // Without a third part, the second may have been cut short.
    parts.next().map(|_| version)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_permission_that_lacks_the_path_for_messages_gets_it() {
        let cases = [
            ("-A", ""),
            ("-P=ci --allow-net", ""),
            ("--allow-read --allow-write", ""),
            ("-RWE", ""),
            ("-RW=data", "--allow-write"),
            ("-R --allow-read=data -W", "--allow-read"),
            ("--allow-net -cRAW.json", "--allow-read --allow-write"),
            ("--allow-run -- -A", "--allow-read --allow-write"),
        ];
        for (given, expected) in cases {
            let added = permissions_for_messages(&Vec::from_iter(given.split(' ').map(String::from))).join(" ");
            assert_eq!(added.replace("=/.testfence-messages", ""), expected, "{given}");
        }
    }

    #[test]
    fn a_version_is_found_wherever_it_is_in_the_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for padding in PIECE_LEN - 24..PIECE_LEN {
            std::fs::write(&file, format!("Deno/0.80.0{}Deno/2.10.1x", " ".repeat(padding as usize))).unwrap();
            assert_eq!(version_of(file.path()).unwrap(), Some((2, 10)), "{padding}");
        }
        std::fs::write(&file, "#!/bin/sh\nexec ~/Deno/bin/deno").unwrap();
        assert_eq!(version_of(file.path()).unwrap(), None);
    }
}
