//! Decodes the frames on a run's socket, as the controller and the shim do.

#![no_main]

use libfuzzer_sys::fuzz_target;
use testfence_policy::call::Address;
use testfence_policy::wire::{MAX_REPLY_LEN, Question, Reply, Request};

fuzz_target!(|frame: &[u8]| {
    if let Ok(request) = postcard::from_bytes::<Request>(frame) {
        check_request(request, frame.len());
    }
    if let Ok(reply) = postcard::from_bytes::<Reply>(frame) {
        let encoded = postcard::to_stdvec(&reply).unwrap();
        assert!(encoded.len() <= MAX_REPLY_LEN);
        assert_eq!(postcard::from_bytes(&encoded), Ok(reply));
    }
    if let Some(Address::Path(path)) = Address::parse(frame) {
        assert!(!path.is_empty() && !path.contains(&0));
    }
});

fn check_request(request: Request, frame_len: usize) {
    let encoded = postcard::to_stdvec(&request).unwrap();
    assert!(encoded.len() <= frame_len);
    let decoded: Request = postcard::from_bytes(&encoded).unwrap();
    assert_eq!(postcard::to_stdvec(&decoded).unwrap(), encoded);

    // A frame that was cut short must not pass for another request.
    assert!(postcard::from_bytes::<Request>(&encoded[..encoded.len() - 1]).is_err());

    if let Question::Call(call, _) = request.question {
        assert!(!call.name().is_empty());
        let [first_path, second_path] = call.paths();
        assert!(first_path.is_some() || second_path.is_none() && call.message().is_none());
    }
}
