//! A run's claim on its keys, and the sweep that ends it.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::server::{Server, strings};

/// The claim is saved in the run's directory, so that `prune` can delete the keys after a crash.
const FILE_NAME: &str = "redis.json";

#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    pub server: Server,
    run_id: String,
}

impl Claim {
    pub fn make(server: Server, run_id: &str, directory: &Path) -> io::Result<Self> {
        let claim = Self { server, run_id: run_id.to_owned() };
        let mut connection = claim.server.connect()?;
        // Fail early on a server that refuses `COMMAND GETKEYS`, which the gate depends on.
        connection.run(&["COMMAND", "GETKEYS", "GET", "key"])?;
        let record = File::options().write(true).create_new(true).mode(0o600).open(directory.join(FILE_NAME))?;
        serde_json::to_writer(record, &claim)?;
        connection.run(&["SET", &claim.marker(), run_id, "NX"])?;
        Ok(claim)
    }

    /// Reads the claim that a run saved in its directory.
    pub fn read_from(directory: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(directory.join(FILE_NAME)).ok()?).ok()
    }

    pub fn prefix(&self) -> String {
        format!("testfence:{}:", self.run_id)
    }

    /// The key that marks the run as the owner. It is outside the prefix, so that no test sees or changes it.
    fn marker(&self) -> String {
        format!("testfence-owner:{}", self.run_id)
    }

    /// Deletes the run's keys, and says whether the owner marker was still this run's.
    pub fn sweep(&self) -> io::Result<bool> {
        let mut connection = self.server.connect()?;
        if strings(connection.request(&["GET", &self.marker()])?) != [self.run_id.as_bytes()] {
            return Ok(false);
        }
        let pattern = self.prefix() + "*";
        let mut cursor = b"0".to_vec();
        loop {
            let mut found =
                strings(connection.run(&[&b"SCAN"[..], &cursor, b"MATCH", pattern.as_bytes(), b"COUNT", b"1000"])?);
            // The reply is the next cursor and then the keys. With `DEL` in the cursor's place, it is a command.
            cursor = std::mem::replace(found.first_mut().ok_or(io::ErrorKind::InvalidData)?, b"DEL".to_vec());
            if found.len() > 1 {
                connection.run(&found)?;
            }
            if cursor == b"0" {
                return connection.run(&["DEL", &self.marker()]).map(|_| true);
            }
        }
    }
}
