//! The newest Node.js, jest, vitest and mocha, with the tools that measure them and lay out their packages.

#[path = "../runners/javascript/checks.rs"]
mod checks;
#[path = "../runners/patterns/javascript.rs"]
mod patterns;

use crate::harness::{Blamed, Pattern, Row, Run, USUAL, check};
use checks::{assert_names, covers_as_unguarded, has_failed, packages, project, run};

use crate::support::{table, tool};

const SET: Option<&str> = Some("javascript");

table! { covers_as_unguarded;
    c8_covers_as_unguarded: "c8 --allowExternal --exclude '**/node_modules/**' mocha quiet.mocha.js",
    nyc_covers_as_unguarded: "nyc mocha quiet.mocha.js",
    jest_covers_as_unguarded: "jest --coverage --coverageProvider=v8 quiet",
    vitest_covers_as_unguarded: "vitest run --coverage --coverage.include=quiet.cjs --coverage.allowExternal quiet",
}

#[test]
fn mock_fs_does_not_silence_the_adapter() {
    let world = project();
    world.symlink(&format!("{}/mock-fs", packages()), "node_modules/mock-fs");
    // mock-fs does not load under the newest Node.js. It also takes what mocha writes to a file, hence the pipe.
    let command = format!("{} node_modules/mocha/bin/mocha.js mocked.mocha.js | cat", tool("node"));
    let outcome = assert_names(&world, &command, &[("child", "mocked.mocha.js > child")]);
    assert!(has_failed(&outcome, "child"), "{outcome}");
}

#[test]
fn a_runner_inside_one_of_yarns_archives_gets_its_adapter() {
    let world = project();
    let prepare = format!("rm -r node_modules && node plug-n-play.cjs {}/mocha && yarn install", packages());
    run(world.unguarded(), &prepare).assert_status(0);
    let outcome = assert_names(&world, "yarn mocha one.mocha.js", &[("one", "one.mocha.js > one")]);
    assert!(has_failed(&outcome, "one"), "{outcome}");
}
