//! Why a `.env` file is refused.

use super::limits::{MAX_ASSIGNED_LEN, MAX_TOTAL_LEN, MAX_VARIABLE_LEN};

#[derive(Debug, PartialEq, Eq)]
pub struct ParseError {
    /// The line on which the assignment starts, counted from 1.
    pub line: usize,
    pub cause: Cause,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    #[error("expected NAME=value")]
    NotAnAssignment,
    #[error("this quote is never closed")]
    UnclosedQuote,
    #[error("there is text after the closing quote")]
    TextAfterQuote,
    #[error("a value can't have a NUL in it")]
    NulInValue,
    #[error("a `${{` is never closed")]
    UnclosedBrace,
    #[error("a variable that this line requires is not set")]
    RequiredVariableUnset,
    #[error("this form of `${{…}}` is not supported")]
    UnsupportedSubstitution,
    #[error("this variable is too long to pass to a program: the limit is {} KiB", MAX_VARIABLE_LEN >> 10)]
    VariableTooLong,
    #[error("the variables so far are too long to pass to a program: the limit is {} MiB in all", MAX_TOTAL_LEN >> 20)]
    TotalTooLong,
    #[error("long values are assigned too often: the limit is {} MiB, with replaced values", MAX_ASSIGNED_LEN >> 20)]
    TooMuchAssigned,
}
