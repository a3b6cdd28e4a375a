//! Converts untrusted bytes to text that is safe to show.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub fn path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn bytes(text: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    text.as_ref().as_bytes()
}

/// Spells what is not UTF-8 as `\xNN`, so that different names stay different.
pub fn of_bytes(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    text
}

/// Like [`of_bytes`], for a path or an `OsStr`.
pub fn of(text: impl AsRef<OsStr>) -> String {
    of_bytes(bytes(&text))
}

/// Control characters, and those that reorder the text around them.
fn is_terminal_control(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Makes one line that is safe to show on a terminal.
pub fn printable(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        if is_terminal_control(character) { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// Quotes a word for the shell, using nothing that is unsafe to print.
pub fn quoted(word: &[u8]) -> String {
    let is_bare = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_./:=@%+,".contains(byte);
    match str::from_utf8(word) {
        Ok(text) if !word.is_empty() && word.iter().all(is_bare) => text.to_owned(),
        Ok(text) if !text.contains(is_terminal_control) => format!("'{}'", text.replace('\'', r"'\''")),
        _ => {
            let mut text = "$'".to_owned();
            for &byte in word {
                let _ = if is_bare(&byte) { write!(text, "{}", byte as char) } else { write!(text, "\\x{byte:02x}") };
            }
            text + "'"
        }
    }
}

/// A count with its noun, such as "1 leak" or "2 leaks".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Formats a size such as "1.5 GiB". bytesize's formatter would make testfence load libm at every start.
pub fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let unit = ["B", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{:.*} {unit}", usize::from(power > 0), bytes as f64 / (1_u64 << (10 * power)) as f64)
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let scored = candidates.into_iter().map(|name| (strsim::jaro(&word.to_lowercase(), name), name));
    let (score, name) = scored.max_by(|(one, _), (other, _)| one.total_cmp(other))?;
    (score > 0.6).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quoted_word_comes_back_whole_from_the_shell() {
        for word in [&b"plain"[..], b"it's $HOME", b"\x1b[2J\n", b"caf\xe9", b""] {
            let script = format!("printf %s {}", quoted(word));
            assert_eq!(printable(&script), script);
            let output = std::process::Command::new("bash").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, word);
        }
    }
}
