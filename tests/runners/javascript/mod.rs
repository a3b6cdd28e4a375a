//! The adapters for node:test, jest, vitest and mocha. `tests/tools` runs the same checks with their newest releases.

mod checks;

const SET: Option<&str> = None;
