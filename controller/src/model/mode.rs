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
    /// Let a write succeed on a private copy, refuse any other call, and fail the test
    Shadow,
    /// Let the call through, and fail the test. Live state REALLY CHANGES; `shadow` is the harmless way
    Tripwire,
    /// Let the call through, and only report it. Live state REALLY CHANGES; `shadow` is the harmless way
    Audit,
}

impl Mode {
    /// Whether a call that would reach the real thing is refused.
    pub fn blocks(self) -> bool {
        matches!(self, Self::Block | Self::Kill | Self::Shadow)
    }
}

/// How shadow mode makes its private copy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ShadowMethod {
    /// The overlay where it can be had, and otherwise a throwaway home
    #[default]
    Auto,
    /// The real files, under a copy-on-write layer
    Overlay,
    /// A throwaway home, for the writes that follow $HOME and the XDG variables
    Home,
}
