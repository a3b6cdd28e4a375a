//! The rows of JavaScript's runners.
