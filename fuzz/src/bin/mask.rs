//! Masks any text, and checks that no text around a secret makes it show.

#![no_main]

use libfuzzer_sys::fuzz_target;
use testfence_fuzz::mask::{self, Secrets};

const SECRET: &str = "zq7secret";

fuzz_target!(|text: &str| {
    if text.contains("zq7") {
        return;
    }
    let mut words: Vec<_> = text.split('\0').map(str::to_owned).collect();
    let unmasked_words = words.clone();
    for (masked, word) in Secrets::default().command_line(&words).iter().zip(&unmasked_words) {
        assert!(masked == word || masked.contains("***"), "a word changed without a mask");
    }

    for (before, after) in [("--token=", ""), ("a=b;Pwd=", ";"), ("https://", "@host"), ("bearer ", "")] {
        words.push(format!("{before}{SECRET}{after}"));
    }
    words.extend(unmasked_words);
    let masked = Secrets::default().command_line(&words);
    assert_eq!(masked.len(), words.len());
    assert!(!masked.iter().any(|word| word.contains(SECRET)));

    let mut secrets = Secrets::default();
    secrets.learn("ACME_TOKEN", SECRET);
    let name = format!("{text}{SECRET}{text}");
    assert!(!secrets.target(&name).contains(SECRET) && !secrets.test_name(&name).contains(SECRET));

    mask::url(text);
    let url = format!("postgres://ada:{text}{SECRET}{text}!@db/main");
    assert!(!mask::url(&url).contains(SECRET));
});
