use std::cell::Cell;
use std::collections::BTreeMap;

use super::limits::MAX_VARIABLE_LEN;
use super::{Cause, ParseError};

fn parse(text: &str) -> Result<BTreeMap<String, String>, ParseError> {
    super::parse(text, &|name| (name == "HOME").then(|| "/home/ada".to_owned()))
}

#[test]
fn values_are_read_as_people_write_them() {
    let cases = [
        ("export  A = two words  # why\r\n", "two words"),
        ("# why\n\nA=a#b", "a#b"),
        ("A= # nothing", ""),
        ("A='$B \\n' # why", "$B \\n"),
        ("A=\"one\r\ntwo\\t\\\"three\\\"\"", "one\ntwo\t\"three\""),
        ("MY_B=b\nA=$MY_B/${MY_B}/${NO_SUCH_NAME:-c}", "b/b/c"),
        ("A=pa$$no_such_name", "pa$$no_such_name"),
        ("B=\nA=${NO-a}${NO:=b}${B-c}${B:-d}${HOME:+e}${NO:-${HOME}/f}", "abde/home/ada/f"),
        ("A=C:\\new", "C:\\new"),
        ("A=1\rA=x=y", "x=y"),
    ];
    for (text, expected) in cases {
        assert_eq!(parse(text).unwrap()["A"], expected, "{text:?}");
    }
}

#[test]
fn a_wrong_line_is_named() {
    for (text, line) in
        [("A=1\nwords\nB=2", 2), ("\n\nA=\"open", 3), ("A='x' y", 1), ("A: 1", 1), ("A=${NO:?needed}", 1)]
    {
        assert_eq!(parse(text).unwrap_err().line, line, "{text:?}");
    }
}

#[test]
fn a_default_may_hold_braces_and_has_no_escapes_but_the_dollar() {
    assert_eq!(parse(r#"A="${NO:-{a}\n\$}\n}""#).unwrap()["A"], "{a}\\n$\n}");
    assert_eq!(parse("A=${HOME:-${NO:?unused}}").unwrap()["A"], "/home/ada");
}

#[test]
fn a_variable_may_be_exactly_as_long_as_exec_allows() {
    let longest = "a".repeat(MAX_VARIABLE_LEN - "A=\0".len());
    for quote in ["", "'", "\""] {
        assert_eq!(parse(&format!("A={quote}{longest}{quote}")).unwrap()["A"], longest);
        let error = parse(&format!("\nA={quote}{longest}a{quote}")).unwrap_err();
        assert_eq!(error, ParseError { line: 2, cause: Cause::VariableTooLong });
    }
}

#[test]
fn a_replaced_value_does_not_count_towards_the_total() {
    let text = format!("A={}\n{}", "a".repeat(100_000), "B=$A\n".repeat(100));
    assert_eq!(parse(&text).unwrap().len(), 2);
}

#[test]
fn an_outside_variable_is_looked_up_once() {
    let lookups = Cell::new(0);
    let outside = |_: &str| {
        lookups.set(lookups.get() + 1);
        Some("long".to_owned())
    };
    assert_eq!(super::parse("A=${B:+x}$B\nA=$A$B", &outside).unwrap()["A"], "xlonglong");
    assert_eq!(lookups.get(), 1);
}
