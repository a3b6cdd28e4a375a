//! Small replacements for the parts of the controller that `spans` uses.

use std::sync::Arc;

pub mod os {
    use std::time::Duration;

    pub type Pid = i32;

    /// A time on a clock that the fuzz target sets.
    #[derive(Clone, Copy)]
    pub struct Moment(pub u64);

    impl Moment {
        pub fn now() -> Self {
            Self(u64::MAX)
        }

        pub fn is_after(self, other: Self) -> bool {
            self.0 > other.0
        }

        pub fn since(self, earlier: Self) -> Duration {
            Duration::from_nanos(self.0.saturating_sub(earlier.0))
        }
    }
}

pub mod model {
    use std::sync::Arc;
    use std::time::Duration;

    pub struct Leak;

    #[derive(Clone)]
    pub struct Origin;

    pub struct TestRun {
        pub name: Arc<str>,
        pub origin: Option<Origin>,
        pub duration: Duration,
        pub is_finished: bool,
        pub is_scope: bool,
    }
}

pub mod text {
    pub fn of_bytes(bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).into_owned()
    }
}

#[derive(Default)]
pub struct Charges {
    pub count: usize,
}

impl Charges {
    pub fn add(&mut self, _leak: &Arc<model::Leak>) {
        self.count += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }
}

pub fn exactly_one<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    let first = items.next();
    if items.next().is_some() { None } else { first }
}
