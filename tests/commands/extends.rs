//! `extends`: a policy that adds to another.

use crate::support::{LEAKED, OWN_ERROR, World, table};

#[test]
fn lists_add_up_paths_stay_with_their_file_and_the_nearer_key_wins() {
    let world = World::new();
    world.write(
        "~/company.toml",
        "mode = 'kill'\nstrict = true\nexec.live = 'deploy'\ntier.old.env.A = 1\nlimits.timeout = 90",
    );
    world.write(
        "shared/pyproject.toml",
        "[tool.testfence]\nextends = '~/company.toml'\nwrite.live = 'golden'\ntier.new.env.A = 2",
    );
    world.write(
        "testfence.toml",
        "extends = 'shared/pyproject.toml'\nstrict = false\nexec.live = 'release'\ntier.old.env.A = 3",
    );
    let explain = |arguments: &[&str]| world.testfence(&[&["explain"], arguments].concat());
    explain(&["shared/golden/a"]).assert_status(LEAKED).assert_stdout_has("shared/pyproject.toml:3");
    explain(&["golden/a"]).assert_status(0);
    explain(&["--exec", "deploy"]).assert_status(LEAKED);
    explain(&["--exec", "release"]).assert_status(LEAKED);
    let policy = world.testfence(&["policy"]);
    policy
        .assert_stdout_has("mode = \"kill\"")
        .assert_stdout_has("strict = false")
        .assert_stdout_has("timeout = \"1m 30s\"");
    world.guarded(&["--all-tiers"]).sh("echo $A").assert_stdout("2\n3");
}

fn is_refused((other, causes): (Option<&str>, [&str; 2])) {
    let world = World::new();
    world.write("testfence.toml", "extends = 'other.toml'");
    other.inspect(|other| world.write("other.toml", other));
    world.guarded(&[]).sh("true").assert_status(OWN_ERROR).assert_stderr_has(causes[0]).assert_stderr_has(causes[1]);
}

table! { is_refused;
    a_missing_file: (None, ["testfence.toml:1", "other.toml: No such file"]),
    a_circle: (Some("extends = './testfence.toml'"), ["other.toml:1", "in a circle"]),
    a_mistake_in_the_other_file: (Some("\nmod = 'audit'"), ["other.toml:2", "did you mean `mode`?"]),
    a_variable_that_is_not_set: (Some("extends = '$UNSET/a.toml'"), ["other.toml:1", "not set"]),
}
