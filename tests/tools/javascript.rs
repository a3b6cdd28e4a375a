//! Recent releases of Node.js and its runners.
