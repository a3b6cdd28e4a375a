//! Recent releases of Python and its runners.
