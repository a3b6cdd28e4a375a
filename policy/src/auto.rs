//! What `testfence auto` and its preloaded library, the detector, must agree on.
//!
//! Each use of `auto` has a directory with these three files. The detector finds it by its own path in
//! [`PRELOAD_VARIABLE`], so it needs no other variable.

const IS_MACOS: bool = cfg!(target_os = "macos");

pub const PRELOAD_VARIABLE: &str = if IS_MACOS { crate::darwin::INSERT_VARIABLE } else { "LD_PRELOAD" };

pub const DETECTOR_FILE: &str = if IS_MACOS { "libtestfence-auto.dylib" } else { "libtestfence-auto.so" };
/// A link to the testfence program.
pub const PROGRAM_FILE: &str = "testfence";
/// The options for each run, as C strings.
pub const OPTIONS_FILE: &str = "options";

/// The detector starts a runner as `testfence auto-run DIRECTORY PROGRAM WORDS...`.
pub const RUN_COMMAND: &str = "auto-run";
/// On macOS it starts a launcher that has no twin yet in the same way, by this command.
pub const TWIN_COMMAND: &str = "auto-twin";

/// It is `on` below `testfence auto`. While it is `off`, the detector does nothing.
pub const SWITCH_VARIABLE: &str = "TESTFENCE_AUTO";

/// Follows the name of a program such as sudo, in the warning about a runner that it starts.
pub const OUT_OF_REACH: &str = " starts it where `testfence auto` can't follow";

/// Whether this value of [`SWITCH_VARIABLE`] turns the detector off.
pub fn means_off(value: &[u8]) -> bool {
    matches!(value, b"off" | b"0" | b"false" | b"no")
}

/// The paths in a value of [`PRELOAD_VARIABLE`]. Linux's loader takes a space for a separator too.
pub fn libraries(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|&byte| byte == b':' || byte == b' ' && !IS_MACOS).filter(|path| !path.is_empty())
}

pub fn is_detector(path: &[u8]) -> bool {
    crate::buffer::file_name(path) == DETECTOR_FILE.as_bytes()
}
