//! A tool's own housekeeping is no leak.
