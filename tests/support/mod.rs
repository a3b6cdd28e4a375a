//! The harness. A test makes a [`World`], launches a command in it, and checks the [`Outcome`]:
//!
//! ```ignore
//! let world = World::new();
//! let launch = world.guarded(&["--lanes", "shim"]);
//! launch.assert_stops("~/.acme", &["sh", "-c", "echo x > ~/.acme; true"]).assert_status(LEAKED);
//! ```

mod bystander;
#[allow(dead_code, reason = "the default tests start only Postgres")]
mod databases;
mod fixtures;
mod gate;
#[allow(dead_code, reason = "only the `e2e` target runs on other kernels")]
pub mod kernel;
mod launch;
mod namespace;
mod other_machine;
mod outcome;
mod probe;
mod server;
mod snapshot;
mod terminal;
mod users;
mod wait;
mod world;

pub use bystander::Bystander;
#[allow(unused_imports, reason = "the default tests start only Postgres")]
pub use databases::{DatabaseServer, assert_django_is_guarded, assert_statements_judged, with_mariadb, with_postgres};
#[allow(unused_imports, reason = "only the `tools` target uses sets")]
pub use fixtures::path_with_set;
pub use fixtures::{Build, compile, fixture, node_packages, repository, tool};
pub use gate::Gate;
pub use launch::Launch;
pub use namespace::{in_namespaces, with_own_tmp, with_two_users};
pub use other_machine::{OtherMachine, with_other_machine};
pub use outcome::{Leak, Outcome, Report};
pub use server::Server;
pub use snapshot::Snapshot;
pub use terminal::Terminal;
pub use users::AS_NOBODY;
pub use wait::{has_ended, wait_for_end_of, wait_until};
pub use world::{STAND_IN_RAN, World};

/// The binary under test.
pub const TESTFENCE: &str = env!("CARGO_BIN_EXE_testfence");

/// The values of `--lanes` under which a verdict must be the same.
pub const LANES: [&str; 3] = ["shim", "kernel", "both"];

/// The exit status of a run whose command succeeded, but leaked.
pub const LEAKED: i32 = 23;

/// The exit status for testfence's own errors.
pub const OWN_ERROR: i32 = 125;

/// A line of shell that starts sccache's server. Its client starts one before it listens for the greeting,
/// and so now and then waits in vain.
pub const START_SCCACHE: &str = "SCCACHE_START_SERVER=1 sccache && until ss -ltn | grep -q :4226; do sleep 0.01; done";

/// Makes one test of each row of a table: `name: row` becomes `fn name() { check(row) }`.
macro_rules! table {
    ($check:path; $($name:ident: $row:expr,)+) => {
        $(#[test]
        fn $name() {
            $check($row);
        })+
    };
}
pub(crate) use table;
