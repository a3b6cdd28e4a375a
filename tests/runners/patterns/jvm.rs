//! The rows of the JVM's runners.
