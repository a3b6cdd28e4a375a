//! Reads any text as a `.env` file.

#![no_main]

use libfuzzer_sys::fuzz_target;
use testfence_fuzz::dotenv::limits::MAX_VARIABLE_LEN;
use testfence_fuzz::dotenv::parse;

fuzz_target!(|text: &str| {
    let outside = |name: &str| (name == "HOME").then(|| "/home/ada".to_owned());
    let result = parse(text, &outside);
    if !text.contains('\r') {
        assert_eq!(parse(&text.replace('\n', "\r\n"), &outside), result, "line endings changed the result");
    }
    let variables = match result {
        Ok(variables) => variables,
        Err(error) => {
            assert!((1..=text.split(['\n', '\r']).count()).contains(&error.line));
            return;
        }
    };

    let mut rewritten = String::new();
    for (name, value) in &variables {
        assert!(!name.is_empty() && !name.contains(['=', '\0']) && !value.contains('\0'));
        assert!(name.len() + value.len() + "=\0".len() <= MAX_VARIABLE_LEN);
        rewritten += &format!("{name}=\"{}\"\n", escape(value));
    }
    assert_eq!(parse(&rewritten, &outside), Ok(variables), "quoted values did not come back");
});

fn escape(value: &str) -> String {
    value.replace('\\', "\\\\").replace('"', "\\\"").replace('$', "\\$").replace('\r', "\\r")
}
