//! Ordinary toolchains raise no false alarm, in a home that they have never seen. Each runs with no
//! network, so none can download anything.

use crate::support::{World, in_namespaces, table, tool};

/// A folder under `fixtures/toolchains`, a line of shell that starts with the tool, and some of
/// what it prints.
fn check((project, script, output): (&str, &str, &str)) {
    in_namespaces(|| {
        tool(script.split(' ').next().unwrap());
        let world = World::new();
        world.copy_project(&format!("toolchains/{project}"));
        world.guarded(&[]).sh(script).assert_clean().assert_stdout_has(output);
    });
}

table! { check;
    pytest_raises_no_false_alarm: ("python", "pytest", "1 passed"),
    uv_raises_no_false_alarm: ("python", "uv run --offline python -m compileall test_sum.py", "Compiling"),
    tox_raises_no_false_alarm: ("python", "tox", "congratulations"),
    cargo_raises_no_false_alarm: ("cargo", "cargo test --offline", "1 passed"),
    go_raises_no_false_alarm: ("go", "go test", "PASS"),
    npm_raises_no_false_alarm: ("npm", "npm install --offline --no-audit && npm test", "pass 1"),
    make_and_gcc_raise_no_false_alarm: ("c", "make check", "it works"),
    java_raises_no_false_alarm: ("java", "javac Works.java && java Works", "it works"),
}

fn check_protected((project, ignored, command): (&str, &str, &[&str])) {
    in_namespaces(|| {
        let world = World::new();
        world.copy_project(&format!("toolchains/{project}"));
        world.write(".gitignore", ignored);
        world.guarded(&["--strict"]).run(command).assert_clean();
    });
}

table! { check_protected;
    pytest_raises_no_false_alarm_under_strict: ("python", "", &["pytest"]),
    cargo_raises_no_false_alarm_under_strict: ("cargo", "Cargo.lock\n", &["cargo", "check", "--offline"]),
}

#[test]
fn cargos_target_directory_is_allowed_where_a_setting_has_moved_it_but_no_other_folder_is() {
    let world = World::new();
    world.copy_project("toolchains/cargo");
    world.prepare("cargo check --offline --target-dir ~/shared");
    world
        .guarded(&[])
        .run(&["cargo", "test", "--offline", "--lib", "--target-dir", &world.path("~/shared")])
        .assert_clean();
    world.write("~/.cargo/config.toml", "[build]\ntarget-dir = 'shared'");
    world.guarded(&[]).run(&["cargo", "test", "--offline", "--lib"]).assert_clean();

    world.mkdir("~/documents");
    let command = ["cargo", "test", "--offline", "--lib", "--target-dir", &world.path("~/documents")];
    assert!(!world.guarded(&[]).run(&command).assert_failed().report().leaks.is_empty());
    assert!(!world.exists("~/documents/debug"));
}
