//! Guesses which parts of a path will differ next time: temp names, process ids, dates and hashes.
//!
//! A wrong wildcard excuses a little more of one test in one directory. A missing one fails the next
//! run. So doubt goes to the wildcard.

/// Pairs of consonants that ordinary names have. Any pair with a vowel is ordinary too.
const ORDINARY_PAIRS: &str = "bb bc bj bl br bs cc ch ck cl cm cr cs ct db dd dg dl dm dr ds ff fl fr fs ft gg gh gl gn gr \
    gs hl hr ht js kg kl kn ks lc ld lf lg lk ll lm lp ls lt lv mb md ml mm mp ms nc nd nf ng nk nl nm nn np ns nt nv \
    pd ph pl pm pp pr ps pt rb rc rd rf rg rk rl rm rn rp rr rs rt rv sc sh sk sl sm sn sp sq ss st sw tc tf th tl tm \
    tp tr ts tt tw wd wh wl wn wr ws xc xp xt";

pub fn generalise(path: &str) -> String {
    path.split('/').map(in_name).collect::<Vec<_>>().join("/")
}

fn in_name(name: &str) -> String {
    let is_inside = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let (mut pattern, mut rest, mut follows_tmp) = (String::new(), name, false);
    let bare = name.trim_start_matches('.');
    // A temp name has a prefix, or else just the eight letters that Python draws.
    if name.starts_with('$') || is_lower_case(bare) && bare.len() != 8 && !bare.starts_with("tmp") {
        return name.to_owned();
    }
    while let Some(start) = rest.find(is_inside) {
        let (gap, tail) = rest.split_at(start);
        let (word, tail) = tail.split_at(tail.find(|letter| !is_inside(letter)).unwrap_or(tail.len()));
        // A date or a UUID is one random thing, though some of its groups are short.
        let goes_on = pattern.ends_with('*')
            && !pattern.ends_with(r"\*")
            && matches!(gap, "-" | ":" | ".")
            && (word.starts_with(|letter: char| letter.is_ascii_digit())
                || gap == "-" && word.bytes().all(|byte| byte.is_ascii_hexdigit()));
        if !goes_on {
            pattern += gap;
            match if follows_tmp && word.len() >= 6 { Some("") } else { fixed_start(word) } {
                Some(fixed) => pattern.extend([fixed, "*"]),
                None => pattern += word,
            }
        }
        (rest, follows_tmp) = (tail, word == "tmp");
    }
    pattern + rest
}

fn is_lower_case(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// What stays of a word that has a random part.
fn fixed_start(word: &str) -> Option<&str> {
    let is_hex = word.len() >= 8 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_hex || word.bytes().all(|byte| byte.is_ascii_digit()) && word.len() >= 2 {
        return Some("");
    }
    if word.starts_with("tmp") && word.len() >= 9 {
        return Some("tmp");
    }
    let is_short_word = word.len() < 8 && is_lower_case(word.trim_end_matches(|letter: char| letter.is_ascii_digit()));
    if word.len() < 6
        || is_short_word
        || word.split('_').all(is_ordinary) && (word.starts_with('_') || !word.ends_with('_'))
    {
        return None;
    }
    // A prefix such as `acme_` stays, if the eight letters that Python draws can't reach into it.
    let mut ends = word.match_indices('_').map(|(at, _)| at + 1);
    let is_prefix = |&end: &usize| {
        let is_number = word[end..].bytes().all(|byte| byte.is_ascii_digit()) && word.len() > 8;
        (word.len() - end >= 8 || is_number && end < word.len()) && word[..end].split('_').all(is_ordinary)
    };
    Some(&word[..ends.rfind(is_prefix).unwrap_or(0)])
}

/// Such as `config`, `sqlite3`, `README` or `MyApp`.
fn is_ordinary(word: &str) -> bool {
    let letters = word.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let bytes = letters.as_bytes();
    let lower = letters.to_ascii_lowercase();
    let is_vowel = |byte: &u8| b"aeiouy".contains(byte);
    let is_odd = |pair: &&[u8]| {
        !pair.iter().any(is_vowel) && !ORDINARY_PAIRS.split(' ').any(|ordinary| ordinary.as_bytes() == *pair)
    };
    let starts_word = |at: usize| bytes.get(at + 1..at + 3).is_some_and(|next| next.iter().all(u8::is_ascii_lowercase));
    let has_plain_case = !bytes.iter().any(u8::is_ascii_lowercase)
        || (0..bytes.len()).all(|at| bytes[at].is_ascii_lowercase() || at == 0 || starts_word(at));
    let oddities = lower.as_bytes().windows(2).filter(is_odd).count() + lower.matches(['j', 'q', 'x', 'z']).count() / 2;
    word.len() - letters.len() <= 2
        && bytes.iter().all(u8::is_ascii_alphabetic)
        && has_plain_case
        // Where two words meet, any pair can.
        && oddities <= letters.len() / 9
}

#[cfg(test)]
mod tests {
    use super::super::pattern::matches;
    use super::*;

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
