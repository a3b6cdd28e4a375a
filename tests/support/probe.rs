//! Asks a guarded run about one place, by trying to write to it.

use super::{Launch, Leak, Outcome};

const APPEND: &str = r#"echo probe >> "$0""#;

impl Launch<'_> {
    /// A write to this place, whose folder is made first, is refused and reported.
    #[track_caller]
    pub fn assert_live(&self, place: &str) -> Leak {
        let path = self.world.make_room_for(place);
        let before = std::fs::read(&path).ok();
        let run = self.run(&["/bin/sh", "-c", APPEND, &path]);
        assert_eq!(std::fs::read(&path).ok(), before, "{place} was written{run}");
        run.assert_blocked("write", &path)
    }

    /// `command` tries to make this place, which is in the home: guarded it fails, and unguarded it
    /// succeeds. Returns the guarded run, and leaves the place missing again.
    #[track_caller]
    pub fn assert_stops(&self, place: &str, command: &[&str]) -> Outcome {
        let run = self.assert_refuses(place, command);
        self.clone().without_guard().assert_makes(place, command);
        run
    }

    /// The guarded half of [`Self::assert_stops`]: one blocked leak, and no change to the home.
    #[track_caller]
    pub fn assert_refuses(&self, place: &str, command: &[&str]) -> Outcome {
        let before = self.world.snapshot();
        let run = self.run(command);
        assert!(!self.world.exists(place), "{place} was made{run}");
        run.assert_blocked("write", &self.world.path(place));
        before.assert_unchanged();
        run
    }

    /// The control of [`Self::assert_stops`]: `command` makes this place, which is then removed.
    #[track_caller]
    pub fn assert_makes(&self, place: &str, command: &[&str]) {
        assert!(!self.world.exists(place), "{place} is there already");
        let control = self.run(command);
        assert!(self.world.exists(place), "unguarded, this is no leak{control}");
        self.world.unguarded().run(&["rm", "-r", &self.world.path(place)]).assert_status(0);
    }

    /// A write to this place, whose folder is made first, goes through and is no leak.
    #[track_caller]
    pub fn assert_writable(&self, place: &str) {
        let path = self.world.make_room_for(place);
        self.run(&["/bin/sh", "-c", APPEND, &path]).assert_clean();
        assert!(self.world.read(place).ends_with("probe\n"));
    }
}
