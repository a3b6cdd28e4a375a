//! A second, unprivileged user, for tests inside [`super::with_two_users`].

use super::{Launch, TESTFENCE, World};

/// Put in front of a command to run it as `nobody`.
pub const AS_NOBODY: [&str; 4] = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];

impl World {
    /// Gives everything in the world to `nobody`.
    pub fn give_to_nobody(&self) {
        self.prepare(r#"chown -hR 65534:65534 "$WORLD""#);
    }

    /// As [`World::guarded`], but `nobody` owns the world and runs testfence.
    pub fn guarded_as_nobody(&self, options: &[&str]) -> Launch<'_> {
        // The build's own folder may be closed to other users.
        let testfence = self.install(TESTFENCE, "$WORLD/testfence");
        self.give_to_nobody();
        self.guarded(options).binary(&testfence).under(&AS_NOBODY)
    }
}
