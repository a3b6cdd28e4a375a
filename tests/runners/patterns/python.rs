//! The rows of Python's runners.
