//! Turns the text of a `.env` file into variables, in linear time and without recursion.
//!
//! The fuzz crate includes this folder, so it must use nothing else of the controller.

mod assignment;
mod error;
mod expand;
pub mod limits;
#[cfg(test)]
mod tests;
mod variables;

use std::collections::BTreeMap;

use self::assignment::{Assignment, Quoting, split_line};
pub use self::error::{Cause, ParseError};
use self::expand::expand;
pub use self::variables::Outside;
use self::variables::Variables;

pub fn parse(text: &str, outside: Outside) -> Result<BTreeMap<String, String>, ParseError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut variables = Variables::new(outside);
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let offset = text.len() - rest.len();
        let locate = |cause| ParseError { line: text[..offset].matches('\n').count() + 1, cause };
        rest = read_entry(rest, &mut variables).map_err(locate)?.trim_start();
    }
    Ok(variables.into_defined())
}

/// Reads the comment or the assignment that `text` starts with, and returns the text after it.
fn read_entry<'a>(text: &'a str, variables: &mut Variables) -> Result<&'a str, Cause> {
    if text.starts_with('#') {
        let (_comment, rest) = split_line(text);
        return Ok(rest);
    }
    let Assignment { name, raw_value, quoting, rest } = Assignment::parse(text)?;
    let value = match quoting {
        Quoting::Single => raw_value.to_owned(),
        Quoting::Double | Quoting::None => expand(raw_value, quoting, variables)?,
    };
    variables.define(name, value)?;
    Ok(rest)
}
