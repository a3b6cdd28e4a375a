//! Recent releases of Go.
