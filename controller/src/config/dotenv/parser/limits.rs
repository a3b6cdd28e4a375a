//! How large a file's variables may grow. Without limits, forty lines of `A=$A$A` would fill the memory.

/// The most bytes in one variable, counted as exec counts them: the name, the `=`, the value and a NUL.
/// Linux passes no longer one to a program.
pub const MAX_VARIABLE_LEN: usize = 128 << 10;

/// The most bytes in all the variables together. Linux passes no more, whatever the stack's limit.
pub const MAX_TOTAL_LEN: usize = 6 << 20;

/// The most bytes in all the assignments, with those that a later line replaces. This bounds the
/// time taken by a file that copies a long value over and over.
pub const MAX_ASSIGNED_LEN: usize = 256 << 20;
