use super::*;

const PID: Pid = 1;

fn say(spans: &mut Spans, tid: Pid, text: &str) {
    spans.receive(Speaker { pid: PID, tid, at: Moment::now() }, Message::parse(text.as_bytes()).unwrap(), None);
}

/// Starts a real thread, since a birth is ordered by the newest id on the machine.
fn birth() -> Moment {
    std::thread::spawn(Moment::now).join().unwrap()
}

/// Returns the names of the spans that answer for an unbound thread, and then for a child of thread 1.
fn owners(spans: &Spans, process_birth: Moment, birth: Moment) -> Vec<String> {
    let process = (PID, process_birth);
    let parent = Ancestor { process, starter: Some((1, process_birth)), child_birth: birth };
    let found = spans.owning(Some((process, (2, birth))), std::iter::once(parent), |_, _| false);
    found.spans.into_iter().map(|id| spans.name(id).to_string()).collect()
}

/// A scan of every span or binding for each look-up would make this test seem to hang.
#[test]
fn look_ups_do_not_scan_the_paused_and_finished_tests() {
    let process_birth = birth();
    let mut spans = Spans::default();
    say(&mut spans, 1, "begin:first/first");
    say(&mut spans, 1, "bind:first");
    let early_birth = birth();
    say(&mut spans, 1, "end:first");
    for number in 0..30_000 {
        for message in [format!("begin:{number}/waiting"), format!("pause:{number}")] {
            say(&mut spans, 1, &message);
        }
        for message in ["begin/done", "bind", "end"] {
            say(&mut spans, 1, message);
        }
    }
    say(&mut spans, 3, "begin:last/last");
    let late_birth = birth();
    for _ in 0..40_000 {
        assert_eq!(owners(&spans, process_birth, early_birth), ["last", "first"]);
        assert!(
            spans.test_named_at("last", late_birth).is_some() && spans.test_named_at("waiting", late_birth).is_none()
        );
    }
}

#[test]
fn a_test_answers_for_no_child_that_was_born_during_its_pause() {
    let process_birth = birth();
    let mut spans = Spans::default();
    let mut births = Vec::new();
    for message in ["begin:a/a", "pause:a", "bind:a", "end:a"] {
        say(&mut spans, 3, message);
        births.push(birth());
    }
    let found: Vec<_> = births.into_iter().map(|birth| owners(&spans, process_birth, birth).concat()).collect();
    assert_eq!(found, ["a", "", "a", ""]);
}
