//! The shape of `testfence.toml`.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, SeqAccess, Visitor};
use toml::Spanned;

use super::defaults::Set;
use super::exceptions::{Test, test_tables};
use super::{Entry, Origin, Source};
use crate::model::{Mode, ShadowMethod};

/// The keys that are named like an option, under the table that each belongs in. The top level has no name.
const KEYS_BY_TABLE: &[(Option<&str>, &[&str])] = &[
    (None, &["extends", "mode", "shadow", "defaults", "strict", "hermetic", "baseline", "allow-io-uring"]),
    (Some("write"), &["protect-checkout", "protect-data"]),
    (Some("connect"), &["offline"]),
    (Some("env"), &["drop-secrets"]),
    (Some("limits"), &["timeout", "max-memory"]),
];

/// Says where a key belongs, for one that was found elsewhere. `outer` is the table that holds the whole policy, if any.
pub fn place_of_key(key: &str, outer: Option<&str>) -> Option<String> {
    let (table, _) = KEYS_BY_TABLE.iter().find(|(_, keys)| keys.contains(&key))?;
    Some(match (outer, *table) {
        (None, None) => "above the first table".to_owned(),
        (Some(table), None) | (None, Some(table)) => format!("in the table `{table}`"),
        (Some(outer), Some(table)) => format!("in the table `{outer}.{table}`"),
    })
}

/// What a test run may touch.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct File {
    /// Another policy file, relative to this one. This file's lists add to that one's, and its other keys replace them.
    #[schemars(with = "Option<String>")]
    pub extends: Option<Spanned<String>>,
    /// What a leak does.
    pub mode: Option<Mode>,
    /// How shadow mode makes its private copy.
    pub shadow: Option<ShadowMethod>,
    /// Which set of built-in rules is enforced. With none, it is set 2, which only warns where `CI` is set.
    pub defaults: Option<Set>,
    /// As `--strict`.
    pub strict: Option<bool>,
    /// As `--hermetic`.
    pub hermetic: Option<bool>,
    /// The file of known leaks, relative to this file.
    #[schemars(with = "Option<String>")]
    pub baseline: Option<Spanned<String>>,
    /// Let programs use io_uring, which no lane can see.
    pub allow_io_uring: Option<bool>,
    pub write: Write,
    pub read: Read,
    pub exec: Exec,
    pub connect: Connect,
    pub isolate: Isolate,
    pub env: Env,
    /// The feature gates that ship, by name, for `--tier` and `--all-tiers`.
    #[schemars(with = "BTreeMap<String, Tier>")]
    pub tier: BTreeMap<Spanned<String>, Tier>,
    pub redis: Option<Redis>,
    pub limits: Limits,
    /// Exceptions for named tests.
    #[schemars(with = "Vec<Test>")]
    #[serde(deserialize_with = "test_tables")]
    pub test: Vec<Spanned<Test>>,
}

/// Paths, with `~`, `$VAR` and globs, relative to this file. The most specific rule wins.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [write] table")]
pub struct Write {
    /// Writing here is a leak.
    pub live: List,
    /// Writing here is allowed.
    pub allow: List,
    /// The checkout is live too, except files that git ignores.
    pub protect_checkout: Option<bool>,
    /// Files from before the run that git can't restore are live, in the project and in temp directories.
    pub protect_data: Option<bool>,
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

/// Programs, by name, glob or path. Words after that must be among the arguments, as in "docker system prune".
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an [exec] table")]
pub struct Exec {
    /// Running these is a leak.
    pub live: List,
    /// Running these is allowed.
    pub allow: List,
}

/// Each a port, `host:port`, a host or `*.domain`, a CIDR block, a socket path, or a database's URL.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [connect] table")]
pub struct Connect {
    /// Connecting here is a leak.
    pub live: List<true>,
    /// Connecting here is allowed.
    pub allow: List<true>,
    /// Every address off this machine is live, name servers included.
    pub offline: Option<bool>,
}

/// A throwaway home and a cleaned environment.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an [isolate] table")]
pub struct Isolate {
    /// As `--isolate`.
    pub enabled: Option<bool>,
    /// Variables to remove, beside the built-in list. Globs work.
    pub unset: List,
    /// Paths in the home that show at the same place in the throwaway one, and may be written.
    pub share: List,
}

/// Holds the tests' variables to what the shipped program runs with.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "an [env] table")]
pub struct Env {
    /// Removes the variables that look like secrets.
    pub drop_secrets: Option<bool>,
    /// The variables that `drop-secrets` leaves. Globs work.
    pub keep: List,
    /// The `.env` file that the shipped program and the tests both start from.
    #[schemars(with = "Option<String>")]
    pub base: Option<Spanned<String>>,
    /// The names that must be in the base file or among the overrides. Globs work.
    pub watch: List,
    /// The only test-only variables.
    #[serde(rename = "override")]
    #[schemars(with = "BTreeMap<String, Override>")]
    pub overrides: BTreeMap<Spanned<String>, Override>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a table with a reason, such as { value = \"…\", reason = \"…\" }")]
pub struct Override {
    /// May hold {home}, {tmp}, {project}, {workspace} and {run_id}. Leave it out where tests set it.
    pub value: Option<Scalar>,
    /// Why tests need it.
    #[serde(default)]
    #[schemars(!default)]
    pub reason: String,
}

pub type Variables = BTreeMap<Spanned<String>, Scalar>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "a [tier.NAME] table")]
pub struct Tier {
    /// The variables that switch this tier on.
    #[schemars(with = "BTreeMap<String, Scalar>")]
    pub env: Variables,
}

/// Tests reach this server only through the key gate.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a [redis] table")]
pub struct Redis {
    /// `redis://[user:password@]host[:port][/database]`. It may hold `$VAR`.
    #[schemars(with = "String")]
    pub url: Spanned<String>,
    /// Trusts a Lua script to keep to its declared keys.
    #[serde(default)]
    pub scripts: bool,
}

/// Ceilings for the whole process tree.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [limits] table")]
pub struct Limits {
    /// Such as "30m". A bare number is seconds.
    #[schemars(with = "Option<Scalar>")]
    pub timeout: Option<Spanned<Scalar>>,
    /// Such as "4GiB". A bare number is bytes.
    #[schemars(with = "Option<Scalar>")]
    pub max_memory: Option<Spanned<Scalar>>,
}

/// A string, or a number or boolean that stands for its own text.
#[derive(Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Scalar(pub String);

impl JsonSchema for Scalar {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean"] })
    }
}

impl TryFrom<toml::Value> for Scalar {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, Self::Error> {
        match value {
            toml::Value::String(text) => Ok(Self(text)),
            toml::Value::Array(_) | toml::Value::Table(_) => Err("expected a string"),
            other => Ok(Self(other.to_string())),
        }
    }
}

/// A list of strings, or a lone one. With `PORTS`, numbers too.
#[derive(Default, Deserialize)]
#[serde(transparent)]
pub struct List<const PORTS: bool = false>(Option<Spanned<Value<PORTS>>>);

impl<const PORTS: bool> List<PORTS> {
    pub fn entries(&self, source: &Arc<Source>) -> Vec<Entry> {
        let mut entries = Vec::new();
        let mut pending = Vec::from_iter(&self.0);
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

/// A list's value as it was written. Each item keeps its position in the file, for error messages.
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
