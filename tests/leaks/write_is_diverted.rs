//! Each row of the table of writes, under both ways of making shadow mode's copy.

use std::fs;

use super::scene::Scene;
use super::{Case, check_target};
use crate::support::kernel::{has_kernel_lane, has_overlay};
use crate::support::{Build, LEAKED};

/// Many rows open a folder or a file before they write, and a throwaway home starts without those.
const FILL_HOME: &str = r#"test "$HOME" = "$WORLD/home" || TESTFENCE_TEST=filling cp -a "$WORLD/home/.acme" ~"#;

/// `control_output` is what the row printed unguarded.
pub fn check(case: Case, scene: &Scene, control_output: &str) {
    let case = Case { script: format!("{FILL_HOME}; {}", case.script), ..case };
    let mut ways = vec![("overlay", Build::Dynamic), ("home", Build::Dynamic)];
    if case.is_one_call && has_kernel_lane() {
        ways.push(("overlay", Build::Static));
    }
    ways.retain(|&(method, _)| method != "overlay" || has_overlay());
    for (method, build) in ways {
        // A diverted rename really moves the end that is in the project.
        let _ = fs::remove_file(scene.world.path("taken"));
        scene.world.write("scratch", "precious\n");

        let launch = scene.world.guarded(&["--mode", "shadow", "--shadow", method]).env("TESTFENCE_TEST", "the row");
        let run = case.run(scene, launch, build);
        assert!(!scene.was_touched(&run), "the {build:?} build got through{run}");
        let mut leaks = run.assert_status(LEAKED).report().leaks;
        leaks.retain(|leak| leak.test.as_deref() != Some("filling"));
        let [leak] = &leaks[..] else { panic!("wrong number of leaks{run}") };
        check_target(&case, scene, leak, &run);
        let is_refused = case.refused_by.contains(&method);
        assert_eq!(
            (leak.test.as_deref(), leak.blocked, leak.diverted),
            (Some("the row"), is_refused, !is_refused),
            "{run}"
        );
        if !is_refused {
            let error = case.fails_on_overlay_with.filter(|_| method == "overlay");
            run.assert_stdout(error.unwrap_or(control_output.trim_end()));
        }
    }
}
