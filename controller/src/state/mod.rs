//! What a run keeps on disk: the installed shim and adapters, its own files, and the variables that lead to them.

pub mod auto;
pub mod files;
pub mod install;
mod shim_file;
mod variables;

use self::files::{RunFiles, Socket};
use self::install::Installed;
pub use self::shim_file::ShimFile;
pub use self::variables::{
    RUN_ID, Variable, is_guarded, outer_runs, shim_to_preload, shim_variables, without_detector,
};
use crate::config::Environment;
use crate::error::{Context, Result};
use crate::{os, text};

/// All of it that has to be made before the command starts. Making it needs no policy.
pub struct RunResources {
    pub installed: Installed,
    pub files: RunFiles,
    pub socket: Socket,
}

impl RunResources {
    pub fn create(environment: &Environment) -> Result<Self> {
        let installed = Installed::find_or_make(environment)?;
        let (files, socket) = RunFiles::create(&installed.base)
            .context(format_args!("make a run's files in {}", text::of(&installed.base)))?;
        os::begin_run(files.directory(), &installed.shim());
        Ok(Self { installed, files, socket })
    }
}
