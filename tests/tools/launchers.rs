//! Launchers that cache results or filter the environment.
//!
//! Each suite under `fixtures/launchers` writes `$TMPDIR/ran`, with what it sees of the variables that launchers are
//! lent. It leaks into `~/named` from a test if `$TMPDIR/leak-named` exists, and likewise into `~/unnamed` from no test.

use std::thread;
use std::time::Duration;

use rustix::process::{Pid, WaitOptions, waitpid};

use crate::support::{LEAKED, Launch, Outcome, World, in_namespaces, path_with_set, repository, table, tool};

/// Gradle is slow to start on a busy machine.
const DEADLINE: Duration = Duration::from_secs(600);

struct Suite {
    world: World,
    set: &'static str,
}

impl Suite {
    /// Returns the outcome, and what the suite wrote to `ran` if it did run.
    fn start(&self, launch: Launch, command: &str) -> (Outcome, Option<String>) {
        let world = &self.world;
        world.prepare("rm -f $TMPDIR/ran");
        // Java takes its home from the password file.
        let launch = launch
            .env("PATH", &path_with_set(self.set))
            .env("GRADLE_USER_HOME", &world.path("~/.gradle"))
            .env("MAVEN_OPTS", &format!("-Duser.home={} -XX:TieredStopAtLevel=1", world.path("~")))
            .env("NO_COLOR", "1");
        let outcome = launch.spawn(&["/bin/sh", "-c", command]).wait_up_to(DEADLINE);
        (outcome, world.exists("$TMPDIR/ran").then(|| world.read("$TMPDIR/ran")))
    }

    fn unguarded(&self, command: &str) -> Option<String> {
        let (outcome, ran) = self.start(self.world.unguarded(), command);
        outcome.assert_status(0);
        ran
    }

    fn guarded(&self, command: &str) -> (Outcome, Option<String>) {
        self.start(self.world.guarded(&[]), command)
    }

    fn leak(&self, kind: &str) {
        self.world.prepare(&format!("rm -rf $TMPDIR/leak-* ~/named ~/unnamed; touch $TMPDIR/leak-{kind}"));
    }

    /// The launcher passes, since no test fails. A later run must not be answered from that pass.
    fn assert_unnamed_leak_is_not_cached(&self, command: &str) -> Option<String> {
        self.leak("unnamed");
        let (run, _) = self.guarded(command);
        run.assert_status(LEAKED).assert_blamed(&self.world, &[("unnamed", "nobody")]);
        assert!(!self.world.exists("~/unnamed"), "{run}");
        let seen = self.unguarded(command);
        assert!(self.world.exists("~/unnamed"), "the leaking run was cached as a pass{run}");
        seen
    }

    /// Call this after an unguarded pass. Returns what the suite saw.
    fn assert_pass_is_not_replayed(&self, command: &str, test: &str) -> (Outcome, Option<String>) {
        self.leak("named");
        assert_eq!(self.unguarded(command), None, "the launcher caches nothing, so this test shows nothing");
        self.assert_named_and_failed(command, test)
    }

    fn assert_named_and_failed(&self, command: &str, test: &str) -> (Outcome, Option<String>) {
        let (run, seen) = self.guarded(&format!("{command} || echo the launcher failed"));
        run.assert_stdout_has("the launcher failed").assert_blamed(&self.world, &[("named", test)]);
        assert!(!self.world.exists("~/named") && run.report().unguarded.is_empty(), "{run}");
        (run, seen)
    }
}

const NODE_TEST: &str = "a.test.js > swallows";

fn monorepo(set: &'static str) -> Suite {
    let world = World::new();
    world.copy_project("launchers/monorepo");
    world.prepare("mv gitignore .gitignore");
    world.commit();
    let suite = Suite { world, set };
    // The launchers look for themselves in the project.
    suite.unguarded(r#"mkdir node_modules && ln -s "$(dirname "$(command -v turbo)")"/../* node_modules"#);
    suite
}

fn no_result_is_cached_or_replayed((set, command): (&'static str, &str)) {
    in_namespaces(|| {
        let suite = monorepo(set);
        let seen_unguarded = suite.assert_unnamed_leak_is_not_cached(command);
        let (run, seen) = suite.assert_pass_is_not_replayed(command, NODE_TEST);
        assert_eq!(seen, seen_unguarded, "{run}");
    });
}

table! { no_result_is_cached_or_replayed;
    turbo: ("monorepo", "turbo run test"),
    turbo_that_filters_out_the_shim: ("oldturbo", "turbo run test"),
    nx_with_its_daemon: ("monorepo", "NX_DAEMON=true nx run-many -t test"),
    wireit: ("monorepo", "npm run wired --workspace a"),
    lage: ("monorepo", "lage test"),
    moon: ("monorepo", "moon run a:test"),
}

#[test]
fn turbo_runs_its_tasks_however_it_is_started() {
    in_namespaces(|| {
        let suite = monorepo("monorepo");
        suite.unguarded("turbo run test");
        suite.leak("named");
        let commands = [
            "npm run all",
            "npx turbo test --cache local:rw",
            "env -i HOME=$HOME PATH=$PATH make",
            "TURBO_FORCE=true TURBO_CACHE=local:rw turbo run test --no-cache",
        ];
        for command in commands {
            suite.assert_named_and_failed(command, NODE_TEST);
        }
        let (run, _) = suite.start(suite.world.guarded(&["--lanes", "shim"]), "turbo run test");
        run.assert_blamed(&suite.world, &[("named", NODE_TEST)]);
    });
}

#[test]
fn a_clean_suite_under_turbo_passes_and_sees_the_users_own_settings() {
    in_namespaces(|| {
        let suite = monorepo("monorepo");
        let command = "NODE_OPTIONS=--no-warnings TURBO_FORCE=true turbo run test --force";
        let (run, seen) = suite.guarded(command);
        assert!(!run.assert_clean().stderr.contains("testfence: warning"), "{run}");
        assert_eq!(seen, suite.unguarded(command), "{run}");
    });
}

#[test]
fn a_turbo_that_a_test_starts_keeps_its_cache() {
    in_namespaces(|| {
        let suite = monorepo("monorepo");
        suite.unguarded("turbo run test");
        let (run, seen) = suite.guarded("TESTFENCE_TEST=outer turbo run test");
        run.assert_clean().assert_stdout_has("cache hit");
        assert_eq!(seen, None, "{run}");
    });
}

#[test]
fn jest_has_its_adapter_within_an_executor_of_nx() {
    in_namespaces(|| {
        let suite = monorepo("monorepo");
        suite.world.copy_project("launchers/executor");
        suite.world.symlink(&tool("jest").replace("/.bin/", "/"), "packages/b/node_modules/jest");
        let command = "nx run b:test";
        let (run, _) = suite.guarded(command);
        assert!(!run.assert_clean().stdout.contains("TAP"), "{run}");
        suite.leak("named");
        suite.assert_named_and_failed(command, "packages/b/b.test.js > swallows");
        suite.unguarded(command);
        assert!(suite.world.exists("~/named"));
    });
}

const JUNIT_TEST: &str = "acme.AcmeTest#swallows";

fn java_project(folder: &str) -> Suite {
    let world = World::new();
    world.copy_project("launchers/java");
    world.copy_project(&format!("launchers/{folder}"));
    Suite { world, set: "jvm" }
}

/// The unguarded runs leave a daemon, an up-to-date task, a build cache and a configuration cache.
#[test]
fn gradle_runs_its_tests_within_the_run_and_caches_no_result() {
    in_namespaces(|| {
        let suite = java_project("gradle");
        let command = "gradle --offline --daemon test";
        let seen_unguarded = suite.assert_unnamed_leak_is_not_cached(command);
        let (run, seen) = suite.assert_pass_is_not_replayed(command, JUNIT_TEST);
        run.assert_stdout_has("AcmeTest > swallows() FAILED");
        assert!(seen == seen_unguarded && !run.stdout.contains("innocent() FAILED"), "{run}");
    });
}

fn surefire_names_and_fails((build, options): (&str, &str)) {
    in_namespaces(|| {
        let suite = java_project("maven");
        let compile = "javac -cp /usr/share/java/junit-jupiter-api.jar -nowarn -d target/test-classes acme/*.java";
        suite.unguarded(&format!("{compile} && {build}"));
        let surefire = "org.apache.maven.plugins:maven-surefire-plugin:2.22.3:test";
        let command = format!("mvn --batch-mode --settings settings.xml {surefire} {options}");
        suite.leak("named");
        let (run, seen) = suite.assert_named_and_failed(&command, JUNIT_TEST);
        run.assert_stdout_has("Tests run: 2, Failures: 1, Errors: 0");
        assert!(!run.stdout.contains("Picked up") && !run.stderr.contains("Picked up"), "{run}");
        assert!(seen == suite.unguarded(&command) && suite.world.exists("~/named"), "{run}");
    });
}

table! { surefire_names_and_fails;
    surefire: ("true", ""),
    surefire_with_an_argument_file: ("javac --release 11 -d target/classes module-info.java", ""),
    surefire_with_an_isolated_class_loader: ("true", "-Dsurefire.useSystemClassLoader=false"),
}

/// The unguarded runs leave a server and a cached result. Later releases of Bazel can't start without a download.
#[test]
fn bazel_runs_its_tests_within_the_run_and_caches_no_result() {
    in_namespaces(|| {
        let suite = Suite { world: World::new(), set: "bazel" };
        suite.world.copy_project("launchers/bazel");
        // conda-forge's build finds its Java and its libraries only by these variables.
        let conda = repository("target/tools/sets/bazel/conda");
        let variables = format!("JAVA_HOME={conda}/lib/jvm LD_LIBRARY_PATH={conda}/lib");
        let folders = "--output_user_root=$HOME/.cache/bazel/root --output_base=$HOME/.cache/bazel/base";
        let command = format!("{variables} bazel {folders} test //:acme");
        suite.assert_unnamed_leak_is_not_cached(&command);
        // This test is process 1, and Bazel waits until a server that it has stopped is reaped.
        let server = suite.world.read("~/.cache/bazel/base/server/server.pid.txt").trim().parse().unwrap();
        thread::spawn(move || waitpid(Pid::from_raw(server), WaitOptions::empty()));
        suite.assert_pass_is_not_replayed(&command, "__main__.Acme.test_swallows");
    });
}
