//! `testfence look-up HOST`, which is hidden. On macOS the controller starts it for each look-up.

use crate::error::{Context, Result};
use crate::os::{self, LookUpAnswer};

#[derive(clap::Args)]
pub struct Options {
    #[arg(id = "HOST")]
    host: String,
}

pub fn run(options: &Options) -> Result<u8> {
    let answer = LookUpAnswer::from(os::look_up_here(&options.host));
    super::print(&serde_json::to_string(&answer).context("write the answer")?).map(|()| 0)
}
