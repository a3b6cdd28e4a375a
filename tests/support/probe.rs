//! Asks a guarded run about one place, by writing to it.

use super::{Launch, Leak};

const APPEND: &str = r#"echo probe >> "$0""#;

impl Launch<'_> {
    /// A write to this place, whose folder is made first, is refused and reported.
    #[track_caller]
    pub fn assert_live(&self, place: &str) -> Leak {
        let path = self.world.make_room_for(place);
        let before = std::fs::read(&path).ok();
        let run = self.run(&["/bin/sh", "-c", APPEND, &path]);
        assert_eq!(std::fs::read(&path).ok(), before, "{place} was written{run}");
        run.assert_leak("write", &path)
    }

    /// A write to this place, whose folder is made first, goes through and is no leak.
    #[track_caller]
    pub fn assert_writable(&self, place: &str) {
        let path = self.world.make_room_for(place);
        self.run(&["/bin/sh", "-c", APPEND, &path]).assert_clean();
        assert!(self.world.read(place).ends_with("probe\n"));
    }
}
