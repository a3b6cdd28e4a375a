//! Feeds adapters' messages to `Spans`, and asks after each one who would answer for a leak.
//!
//! Each line of the input is one byte that picks the sender, and then a message.

#![no_main]

use std::collections::HashSet;
use std::sync::Arc;

use libfuzzer_sys::fuzz_target;
use testfence_fuzz::model::Leak;
use testfence_fuzz::os::Moment;
use testfence_fuzz::spans::{Ancestor, SpanId, Spans, Speaker};
use testfence_policy::message::{Message, Verb};

fuzz_target!(|input: &[u8]| {
    let mut spans = Spans::default();
    let mut begun = 0;
    let mut charged = 0;
    let mut taken = 0;
    for (time, line) in (1..).zip(input.split(|&byte| byte == b'\n')) {
        let Some((&choice, text)) = line.split_first() else { continue };
        let Some(message) = Message::parse(text) else { continue };
        assert!(!message.key.contains(&b':') && !message.key.contains(&b'/') && text.ends_with(message.name));

        let speaker = Speaker { pid: i32::from(choice & 1), tid: i32::from(choice >> 1 & 3), at: Moment(time) };
        taken += spans.receive(speaker, message, None).map_or(0, |charges| charges.count);
        assert!(taken <= charged, "a leak was reported twice");

        if matches!(message.verb, Verb::Begin | Verb::Setup | Verb::Load) {
            begun += 1;
            check_new_span(&spans, speaker, message);
        }
        let birth = Moment(time.saturating_sub(u64::from(choice >> 3)));
        for owners in [owners_of_thread(&spans, speaker, birth), owners_of_child(&spans, speaker, birth)] {
            assert_eq!(HashSet::<_>::from_iter(&owners).len(), owners.len(), "a span answers twice");
            if let Some(&innermost) = owners.first() {
                spans.charge(innermost, &Arc::new(Leak));
                charged += 1;
            }
        }
    }
    assert!(spans.tests().len() <= begun);
});

/// A span without a key answers at once for the thread that began it.
fn check_new_span(spans: &Spans, speaker: Speaker, message: Message) {
    assert!(spans.has_spoken(speaker.pid));
    assert!(message.verb != Verb::Begin || spans.is_in_test(speaker.pid));
    if message.key.is_empty() {
        let name = String::from_utf8_lossy(message.name);
        let owner = owners_of_thread(spans, speaker, Moment(0))[0];
        assert_eq!(*spans.name(owner), *name);
        assert!(spans.test_named_at(&name, speaker.at).is_none_or(|named| named < owner));
    }
}

fn owners_of_thread(spans: &Spans, speaker: Speaker, birth: Moment) -> Vec<SpanId> {
    let process = (speaker.pid, Moment(0));
    spans.owning(Some((process, (speaker.tid, birth))), std::iter::empty(), |_, _| false).spans
}

fn owners_of_child(spans: &Spans, speaker: Speaker, child_birth: Moment) -> Vec<SpanId> {
    let parent = Ancestor { process: (speaker.pid, Moment(0)), starter: Some((speaker.tid, Moment(0))), child_birth };
    spans.owning(None, std::iter::once(parent), |_, _| speaker.tid == 3).spans
}
