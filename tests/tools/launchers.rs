//! Launchers that cache results or filter the environment.
