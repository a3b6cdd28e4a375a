//! The commands that describe testfence to other programs.

use crate::error::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

pub fn run(command: Command) -> Result<u8> {
    match command {}
}
