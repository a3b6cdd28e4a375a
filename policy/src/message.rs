//! The messages that an adapter sends to the controller. `docs/adapters.md` has the protocol.

/// Opening a path below this one sends a message to the controller. No such file can exist, so without a guard
/// the open just fails.
pub const RESERVED: &[u8] = b"/dev/null/testfence/";

/// With this mode, which the kernel refuses, `access` offers a message to the shim.
pub const OFFER_MODE: i32 = 0x7466;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Begin,
    Setup,
    Load,
    Take,
    End,
    Skip,
    Bind,
    Pause,
    Key,
    Child,
    Suite,
    Temp,
}

/// `VERB:KEY:OUTER/NAME`, where all but the verb may be left out.
#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub verb: Verb,
    pub key: &'a [u8],
    pub outer: &'a [u8],
    pub name: &'a [u8],
}

impl<'a> Message<'a> {
    pub fn parse(text: &'a [u8]) -> Option<Self> {
        let (head, name) = split(text, b'/');
        let (verb, keys) = split(head, b':');
        let (key, outer) = split(keys, b':');
        let verb = match verb {
            b"begin" => Verb::Begin,
            b"setup" => Verb::Setup,
            b"load" => Verb::Load,
            b"take" => Verb::Take,
            b"end" => Verb::End,
            b"skip" => Verb::Skip,
            b"bind" => Verb::Bind,
            b"pause" => Verb::Pause,
            b"key" => Verb::Key,
            b"child" => Verb::Child,
            b"suite" => Verb::Suite,
            b"temp" => Verb::Temp,
            _ => return None,
        };
        Some(Self { verb, key, outer, name })
    }

    /// The process in `bind:KEY/PID` or `child/PID`.
    pub fn process(&self) -> Option<i32> {
        str::from_utf8(self.name).ok()?.parse().ok()
    }
}

/// What comes before and after the first separator.
fn split(bytes: &[u8], separator: u8) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |&byte| byte == separator);
    (parts.next().unwrap_or_default(), parts.next().unwrap_or_default())
}
