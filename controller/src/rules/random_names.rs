//! Guesses which parts of a path will differ next time: temp names, process ids, dates and hashes.
//!
//! A wrong wildcard excuses a little more of one test in one directory. A missing one fails the next
//! run. So a doubtful word gets a wildcard.

/// Python's `tempfile` draws this many characters, from lower-case letters, digits and `_`.
const PYTHON_RANDOM_LEN: usize = 8;
/// `mkstemp` draws this many, from letters and digits. No common generator draws fewer.
const SHORTEST_RANDOM_LEN: usize = 6;

/// Pairs of consonants that are common in file names. Any other pair suggests random letters.
///
/// Measured on 20,000 temp names such as `acme-XXXXXX` from each generator, and on the 30,457 file names
/// without a digit in one Debian 12 system's packages:
///
/// | sign of random letters | Python's missed | `mkstemp`'s missed | real names given a `*` |
/// |---|---|---|---|
/// | a pair that is not here, or two of `jqxz` | 1.3% | 1.7% | 14% |
/// | three consonants in a row, or two of `jqxz` | 2.3% | 2.4% | 20% |
/// | four in a row, or two of `jqxz` | 4.7% | 3.6% | 8% |
/// | four in a row, or one of `jqxz`, as in `sqlite3` | 2.3% | 2.3% | 14% |
/// | none: only case and digits count | 13% | 6.9% | 4% |
const COMMON_CONSONANT_PAIRS: &str = "\
    bb bc bj bl br bs cc ch ck cl cm cr cs ct db dd dg dl dm dr ds ff fl fr fs ft gg gh gl gn gr gs hl hr ht js kg kl \
    kn ks lc ld lf lg lk ll lm lp ls lt lv mb md ml mm mp ms nc nd nf ng nk nl nm nn np ns nt nv pd ph pl pm pp pr ps \
    pt rb rc rd rf rg rk rl rm rn rp rr rs rt rv sc sh sk sl sm sn sp sq ss st sw tc tf th tl tm tp tr ts tt tw wd wh \
    wl wn wr ws xc xp xt";

/// Replaces each random-looking part of an escaped path with `*`.
pub fn generalise(path: &str) -> String {
    path.split('/').map(generalise_name).collect::<Vec<_>>().join("/")
}

/// For one escaped name that says whose data this is. A bare `*` there would excuse everybody's, so before the name is
/// reduced to that, a doubtful word stays.
pub fn generalise_sparingly(name: &str) -> String {
    let pattern = generalise(name);
    if pattern.contains(char::is_alphanumeric) {
        return pattern;
    }
    let has_digit = name.contains(|letter: char| letter.is_ascii_digit());
    let mut words = name.split(|letter: char| !letter.is_ascii_alphabetic());
    if !has_digit && words.all(|word| has_usual_case(word.as_bytes())) {
        return name.to_owned();
    }
    // Some programs, such as busybox's `sed -i`, put `mkstemp`'s letters straight after a file's name.
    match name.split_at_checked(name.len().saturating_sub(SHORTEST_RANDOM_LEN)) {
        Some((file, drawn)) if is_plain_file_name(file) && drawn.contains(char::is_uppercase) => format!("{file}*"),
        _ => pattern,
    }
}

/// Three letters or more, which are in lower case after the first, as in `.zshrc` and `Makefile`.
fn is_plain_file_name(name: &str) -> bool {
    let word = name.trim_start_matches('.');
    word.len() >= 3 && is_lower_case(word.strip_prefix(|first: char| first.is_ascii_uppercase()).unwrap_or(word))
}

/// Goes through one file name word by word. A word is a run of letters, digits and `_`.
fn generalise_name(name: &str) -> String {
    let undotted = name.trim_start_matches('.');
    // One lower-case word is a temp name only if it starts with `tmp`, or is Python's with no prefix.
    let is_plain_word = is_lower_case(undotted) && undotted.len() != PYTHON_RANDOM_LEN && !undotted.starts_with("tmp");
    let is_variable = name.starts_with('$');
    if is_plain_word || is_variable {
        return name.to_owned();
    }

    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (mut pattern, mut rest, mut previous_word) = (String::new(), name, "");
    while let Some(start) = rest.find(is_in_word) {
        let (separator, tail) = rest.split_at(start);
        let (word, tail) = tail.split_at(tail.find(|letter| !is_in_word(letter)).unwrap_or(tail.len()));
        let follows_wildcard = pattern.ends_with('*') && !pattern.ends_with(r"\*");
        if !(follows_wildcard && continues_date_or_uuid(separator, word)) {
            pattern += separator;
            // The `mktemp` command makes `tmp.XXXXXXXXXX`.
            let is_mktemp_suffix = previous_word == "tmp" && word.len() >= SHORTEST_RANDOM_LEN;
            match if is_mktemp_suffix { Some("") } else { prefix_before_random_part(word) } {
                Some(prefix) => pattern.extend([prefix, "*"]),
                None => pattern += word,
            }
        }
        (rest, previous_word) = (tail, word);
    }
    pattern + rest
}

/// One wildcard covers a whole date or UUID, since some of their groups are too short to look random.
fn continues_date_or_uuid(separator: &str, word: &str) -> bool {
    let starts_with_digit = word.starts_with(|letter: char| letter.is_ascii_digit());
    matches!(separator, "-" | ":" | ".") && starts_with_digit || separator == "-" && is_hex(word)
}

/// The part of a word to keep in front of a `*`, which may be empty. `None` if the word has no random part.
fn prefix_before_random_part(word: &str) -> Option<&str> {
    let is_hash = is_hex(word) && word.len() >= 8;
    if is_hash || is_number(word) && word.len() >= 2 {
        return Some("");
    }
    if word.strip_prefix("tmp").is_some_and(|suffix| suffix.len() >= SHORTEST_RANDOM_LEN) {
        return Some("tmp");
    }
    // Too short for Python, and `mkstemp` would most likely have drawn a capital.
    let is_short_word = word.len() < PYTHON_RANDOM_LEN && is_lower_case(without_trailing_digits(word));
    // `__init__` is a real name, but people seldom end one with `_` otherwise.
    let has_stray_underscore = word.ends_with('_') && !word.starts_with('_');
    if word.len() < SHORTEST_RANDOM_LEN || is_short_word || word.split('_').all(is_readable) && !has_stray_underscore {
        return None;
    }
    // Python draws `_` too, so a prefix such as `acme_` stays only if the random part can't reach into it.
    let is_fixed_prefix = |&end: &usize| {
        let (prefix, suffix) = word.split_at(end);
        let is_numbered = is_number(suffix) && word.len() > PYTHON_RANDOM_LEN;
        (suffix.len() >= PYTHON_RANDOM_LEN || is_numbered) && prefix.split('_').all(is_readable)
    };
    let mut prefix_ends = word.match_indices('_').map(|(at, _)| at + 1);
    Some(&word[..prefix_ends.rfind(is_fixed_prefix).unwrap_or(0)])
}

/// Whether a person might have written this word, such as `config`, `sqlite3`, `README` or `MyApp`.
fn is_readable(word: &str) -> bool {
    let letters = without_trailing_digits(word);
    let trailing_digits = word.len() - letters.len();
    trailing_digits <= 2
        && letters.bytes().all(|byte| byte.is_ascii_alphabetic())
        && has_usual_case(letters.as_bytes())
        // A long word may be two joined together, and any pair of letters can meet at the join.
        && unusual_spellings(&letters.to_ascii_lowercase()) <= letters.len() / 9
}

/// All capitals, or else each capital but the first is followed by two lower-case letters.
fn has_usual_case(letters: &[u8]) -> bool {
    let starts_word =
        |at: usize| letters.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
    letters.iter().all(u8::is_ascii_uppercase)
        || (1..letters.len()).all(|at| letters[at].is_ascii_lowercase() || starts_word(at))
}

/// Counts one for each uncommon pair of consonants, and one for every two rare letters.
fn unusual_spellings(lower_case: &str) -> usize {
    let has_vowel = |pair: &[u8]| pair.iter().any(|letter| b"aeiouy".contains(letter));
    let is_common = |pair: &[u8]| COMMON_CONSONANT_PAIRS.split(' ').any(|common| common.as_bytes() == pair);
    let uncommon_pairs = lower_case.as_bytes().windows(2).filter(|pair| !has_vowel(pair) && !is_common(pair)).count();
    uncommon_pairs + lower_case.matches(['j', 'q', 'x', 'z']).count() / 2
}

fn without_trailing_digits(word: &str) -> &str {
    word.trim_end_matches(|letter: char| letter.is_ascii_digit())
}

fn is_lower_case(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_hex(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str) -> bool {
        globset::GlobBuilder::new(pattern).literal_separator(true).build().unwrap().compile_matcher().is_match(path)
    }

    #[test]
    fn ordinary_names_stay() {
        let paths = [
            "~/.config/acme/token.json",
            "~/.local/share/Trash/files/report.trashinfo",
            "~/.ssh/known_hosts",
            "~/Library/Application Support/MyApp/settings.sqlite3",
            "~/.aws/credentials",
            "~/.bash_history",
            "~/.pgpass",
            "~/.tmux.conf",
            "~/.gitconfig.lock",
            "tests/golden/README.md",
            "$XDG_RUNTIME_DIR/docker.sock",
            "~/.cache/huggingface/v2/__init__.py",
        ];
        for path in paths {
            assert_eq!(generalise(path), path);
        }
    }

    #[test]
    fn random_parts_become_wildcards() {
        let pairs = [
            ("~/.acme/tmpabcdefgh.json", "~/.acme/tmp*.json"),
            ("~/.tmpAb3dEf/config", "~/.tmp*/config"),
            ("~/tmp.aeiouaeiou", "~/tmp.*"),
            ("~/acme_k3j_x9ab", "~/acme_*"),
            ("~/config.json.4242.tmp", "~/config.json.*.tmp"),
            ("~/log-2026-01-02T03:04:05.txt", "~/log-*.txt"),
            ("~/deadbeef-abcd-4bcd-abcd-0123456789ab.json", "~/*.json"),
            ("/run/user/1000/bus", "/run/user/*/bus"),
        ];
        for (path, pattern) in pairs {
            assert_eq!(generalise(path), pattern);
        }
    }

    #[test]
    fn sparingly_only_a_name_that_is_surely_random_becomes_a_bare_wildcard() {
        let pairs = [
            (".zprofile", ".zprofile"),
            (".Xdefaults", ".Xdefaults"),
            (".zshrcAb3dEf", ".zshrc*"),
            ("MakefileeDHlHl", "Makefile*"),
            ("settingsXXXXXX", "settings*"),
            ("k3j_x9ab", "*"),
            (".aB3dEfGh1j", ".*"),
        ];
        for (name, pattern) in pairs {
            assert_eq!(generalise_sparingly(name), pattern);
        }
    }

    #[test]
    fn the_pattern_for_one_temp_name_nearly_always_fits_the_next() {
        const PYTHON: &str = "abcdefghijklmnopqrstuvwxyz0123456789_";
        const LIBC: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
        let mut random = fastrand::Rng::with_seed(1);
        let makers = [
            ("tmp", PYTHON, 8, 0),
            (".tmp", LIBC, 6, 0),
            ("tmp.", LIBC, 10, 0),
            ("acme", "0123456789", 9, 0),
            ("acme-", PYTHON, 8, 30),
            ("acme_", PYTHON, 8, 30),
            ("acme.", LIBC, 6, 30),
        ];
        for (prefix, letters, len, most_misses) in makers {
            let mut name = || {
                (0..len).fold(prefix.to_owned(), |name, _| {
                    format!("{name}{}", letters.as_bytes()[random.usize(..letters.len())] as char)
                })
            };
            let misses = (0..1000).filter(|_| !matches(&generalise(&name()), &name())).count();
            assert!(misses <= most_misses, "{misses} of 1000 patterns for {prefix} missed");
        }
    }
}
