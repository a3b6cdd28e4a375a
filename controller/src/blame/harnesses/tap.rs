//! node-tap's `tap`.

use testfence_policy::runners::script_of;

use super::{Process, TestFile, absolute, name_from};
use crate::blame::variable;
use crate::error::status;
use crate::{os, text};

pub fn test_in(harness: &Process, child: &Process) -> Option<TestFile> {
    // tap also starts coverage tools, compilers and its `--before` script, none of which get this variable.
    variable(b"", &os::environment(child.pid).ok()?, "TAP_CHILD_ID")?;
    let folder = os::working_directory(harness.pid)?;
    let program = script_of(child.words()).or(child.words().next())?;
    let file = absolute(&folder, &text::of_bytes(program));
    // A test that has changed its title no longer shows its file.
    let name = file.is_file().then(|| name_from(&folder, &file));
    Some(TestFile { name, folder: Some(folder), failure: status::LEAK })
}
