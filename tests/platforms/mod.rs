//! Other platforms, packaging, and guarding by environment variable.
