//! Whether a command keeps to the run's own keys.

use std::io;

use redis_protocol::resp2::types::OwnedFrame as Frame;

use super::server::{Connection, Words, strings};
use crate::text;

/// These concern only their own connection, or read no data.
const KEYLESS: &[&str] = &[
    "PING",
    "ECHO",
    "HELLO",
    "AUTH",
    "QUIT",
    "MULTI",
    "EXEC",
    "DISCARD",
    "UNWATCH",
    "WAIT",
    "TIME",
    "INFO",
    "ROLE",
    "COMMAND",
    "READONLY",
    "READWRITE",
    "UNSUBSCRIBE",
    "PUNSUBSCRIBE",
    "SUNSUBSCRIBE",
];
const OWN_CLIENT: &[&str] = &["SETNAME", "GETNAME", "SETINFO", "ID", "INFO", "REPLY", "MAINT_NOTIFICATIONS"];

pub enum Decision {
    Allowed,
    /// It names this key, channel or pattern.
    Outside(Vec<u8>),
    /// It can't be pinned to keys. This is its name.
    Unpinned(String),
    Script(String),
    /// The server finds no sense in its arguments, so it is no leak, but is not safe to try.
    Malformed,
}

pub struct Bounds<'a> {
    pub prefix: &'a [u8],
    pub database: u32,
    pub scripts: bool,
}

impl Bounds<'_> {
    fn ask_for_keys(&self, words: &Words, key_lookup: &mut Connection) -> io::Result<Frame> {
        // Redis 7 won't speak of a command that has no argument.
        let filler = (words.len() == 1).then_some(self.prefix);
        let words = words.iter().map(Vec::as_slice).chain(filler);
        key_lookup.ask(&[&b"COMMAND"[..], b"GETKEYS"].into_iter().chain(words).collect::<Vec<_>>())
    }

    /// `key_lookup` is a connection of the gate's own, for asking which arguments are keys.
    pub fn decide(&self, words: &Words, key_lookup: &mut Connection) -> io::Result<Decision> {
        let upper = |index: usize| words.get(index).map(|word| text::of_bytes(word).to_uppercase()).unwrap_or_default();
        let following = |options: &[&str]| -> Words {
            (2..words.len())
                .filter(|&index| options.contains(&&*upper(index - 1)))
                .map(|index| words[index].clone())
                .collect()
        };
        let (name, arguments) = (upper(0), &words[1..]);
        let both = || format!("{name} {}", upper(1));
        let names = match &*name {
            name if KEYLESS.contains(&name) => return Ok(Decision::Allowed),
            "CLIENT" if OWN_CLIENT.contains(&&*upper(1)) => return Ok(Decision::Allowed),
            "SELECT" if upper(1) == self.database.to_string() => return Ok(Decision::Allowed),
            "SCRIPT" if matches!(&*upper(1), "LOAD" | "EXISTS") && self.scripts => return Ok(Decision::Allowed),
            "SCRIPT" if matches!(&*upper(1), "LOAD" | "EXISTS") => return Ok(Decision::Script(both())),
            "EVAL" | "EVALSHA" | "EVAL_RO" | "EVALSHA_RO" | "FCALL" | "FCALL_RO" => match self.scripts {
                true => words.iter().skip(3).take(upper(2).parse().unwrap_or(usize::MAX)).cloned().collect(),
                false => return Ok(Decision::Script(name)),
            },
            // They would carry a key to where the sweep does not look.
            "MOVE" | "MIGRATE" => return Ok(Decision::Unpinned(name)),
            "COPY" if following(&["DB"]).iter().any(|other| *other != self.database.to_string().as_bytes()) => {
                return Ok(Decision::Unpinned(name));
            }
            "KEYS" | "SUBSCRIBE" | "PSUBSCRIBE" | "SSUBSCRIBE" => arguments.to_vec(),
            "PUBSUB" if arguments.len() > 1 => arguments[1..].to_vec(),
            "PUBLISH" | "SPUBLISH" => arguments.iter().take(1).cloned().collect(),
            "SCAN" if !following(&["MATCH"]).is_empty() => following(&["MATCH"]),
            _ => match self.ask_for_keys(words, key_lookup)? {
                Frame::Error(said) if said.contains("Invalid command") || said.contains("Invalid number") => {
                    return Ok(Decision::Allowed);
                }
                Frame::Error(said) if said.contains("Invalid arguments") => return Ok(Decision::Malformed),
                Frame::Array(keys) if !keys.is_empty() => {
                    // SORT reads further keys by pattern, which the server does not list.
                    let mut patterns = if name.starts_with("SORT") { following(&["BY", "GET"]) } else { Vec::new() };
                    patterns.retain(|pattern| pattern.contains(&b'*'));
                    [strings(Frame::Array(keys)), patterns].concat()
                }
                // Other arguments are left out of the report, since they may be secrets.
                _ if matches!(&*name, "CONFIG" | "CLIENT" | "SCRIPT" | "FUNCTION" | "ACL" | "DEBUG") => {
                    return Ok(Decision::Unpinned(both()));
                }
                _ => return Ok(Decision::Unpinned(name)),
            },
        };
        Ok(names.into_iter().find(|name| !name.starts_with(self.prefix)).map_or(Decision::Allowed, Decision::Outside))
    }
}
