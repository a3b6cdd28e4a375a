//! What a leak does to its call and to its test.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Refuse the call, and fail the test
    #[default]
    Block,
    /// Kill the calling process, and fail the test
    Kill,
    /// Let the call through, and fail the test
    Tripwire,
    /// Let the call through, and only report it
    Audit,
}

impl Mode {
    pub fn blocks(self) -> bool {
        matches!(self, Self::Block | Self::Kill)
    }
}
