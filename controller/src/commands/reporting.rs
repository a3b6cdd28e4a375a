//! The commands that work on stored files.

use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> Result<u8> {
    match command {}
}
