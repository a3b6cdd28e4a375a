//! The source line that made a call.

use crate::config::project::Project;
use crate::judge::Caller;

/// Such as `src/acme/store.py:41 in save`. The caller is waiting in its call meanwhile.
pub fn source_line(_caller: &Caller, _project: &Project) -> Option<String> {
    None
}
