//! The shape of `testfence.toml`.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use toml::Spanned;

use super::{Entry, Mode, Origin, Source};

/// What a test run may touch.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    /// What a leak does.
    pub mode: Option<Mode>,
    /// Let programs use io_uring, which no lane can see.
    pub allow_io_uring: bool,
    pub write: Write,
    pub read: Read,
    pub exec: Exec,
    pub connect: Connect,
}

/// Paths, with `~`, `$VAR` and globs, relative to this file. The most specific rule wins.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [write] table")]
pub struct Write {
    /// Writing here is a leak.
    pub live: List,
    /// Writing here is allowed.
    pub allow: List,
    /// The checkout is live too, but for what git ignores.
    pub protect_checkout: bool,
}

/// Paths, as in `[write]`. Reading is free elsewhere.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [read] table")]
pub struct Read {
    /// Opening or listing anything here is a leak.
    pub live: List,
    /// Exceptions, below a live root.
    pub allow: List,
}

/// Programs, by name, glob or path.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an [exec] table")]
pub struct Exec {
    /// Running these is a leak.
    pub live: List,
    /// Running these is allowed.
    pub allow: List,
}

/// Each a port, `host:port`, a host, a CIDR block or a socket path.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [connect] table")]
pub struct Connect {
    /// Connecting here is a leak.
    pub live: List<true>,
    /// Connecting here is allowed.
    pub allow: List<true>,
    /// Every address off this machine is live, name servers included.
    pub offline: bool,
}

/// A list of strings, or a lone one. With `PORTS`, numbers too.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct List<const PORTS: bool = false>(Option<Spanned<Value<PORTS>>>);

impl<const PORTS: bool> List<PORTS> {
    pub fn entries(&self, source: &Arc<Source>) -> Vec<Entry> {
        let (mut entries, mut pending) = (Vec::new(), Vec::from_iter(&self.0));
        while let Some(value) = pending.pop() {
            match value.get_ref() {
                Value::One(text) => {
                    entries.push(Entry { text: text.into(), origin: Origin::File(source.clone(), value.span().start) });
                }
                Value::Many(values) => pending.extend(values.iter().rev()),
            }
        }
        entries
    }
}

impl<const PORTS: bool> JsonSchema for List<PORTS> {
    fn schema_name() -> Cow<'static, str> {
        if PORTS { "Addresses" } else { "Strings" }.into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let item = match PORTS {
            true => json_schema!({ "type": ["string", "integer"], "minimum": 1, "maximum": 65535 }),
            false => json_schema!({ "type": "string" }),
        };
        json_schema!({ "anyOf": [item, { "type": "array", "items": item }] })
    }
}

enum Value<const PORTS: bool> {
    One(String),
    Many(Vec<Spanned<Self>>),
}

struct ValueVisitor<const PORTS: bool>;

impl<'de, const PORTS: bool> Deserialize<'de> for Value<PORTS> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ValueVisitor)
    }
}

impl<'de, const PORTS: bool> Visitor<'de> for ValueVisitor<PORTS> {
    type Value = Value<PORTS>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(if PORTS { "a list of ports and addresses" } else { "a list of strings" })
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Value::One(text.to_owned()))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
        match PORTS {
            true => Ok(Value::One(number.to_string())),
            false => Err(E::invalid_type(de::Unexpected::Signed(number), &self)),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Value::Many)
    }
}
