//! Completions, the man page, the schema and the pytest plugin.
