//! Stores the texts that many leaks repeat only once, also while a JSON report is being read.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;
use std::{fmt, io, iter};

use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::model::{Leak, Process, Report, SourceLine};

/// Replaces `value` with an equal one from `pool`, or adds it there, so that repeated values are stored once.
pub fn intern<T: ?Sized + Eq + Hash>(pool: &mut HashSet<Arc<T>>, value: &mut Arc<T>) {
    match pool.get(value) {
        Some(same) => *value = same.clone(),
        None => drop(pool.insert(value.clone())),
    }
}

/// Like [`intern`], but empties a full pool. Most values occur only once, and a pool of them all would take more memory
/// than it saves.
fn intern_recent<T: ?Sized + Eq + Hash>(pool: &mut HashSet<Arc<T>>, value: &mut Arc<T>) {
    const MAX_POOL_LEN: usize = 14_000;
    if pool.len() >= MAX_POOL_LEN {
        pool.clear();
    }
    intern(pool, value);
}

/// Parses a report as it is read. Each leak gives up its own copies of repeated texts before the next is parsed.
pub fn read_report(reader: impl io::Read) -> serde_json::Result<Report> {
    let mut json = serde_json::Deserializer::from_reader(reader);
    let report = json.deserialize_map(ReportVisitor)?;
    json.end()?;
    Ok(report)
}

struct ReportVisitor;

impl<'de> Visitor<'de> for ReportVisitor {
    type Value = Report;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Report, A::Error> {
        let mut fields = Fields { map, is_at_leaks: false, leaks: Vec::new() };
        let report = Report::deserialize(MapAccessDeserializer::new(&mut fields))?;
        Ok(Report { leaks: fields.leaks, ..report })
    }
}

/// Passes a report's fields on to its derived parser. It keeps the leaks back, and passes an empty list in their place.
struct Fields<A> {
    map: A,
    is_at_leaks: bool,
    leaks: Vec<Leak>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        let Some(key) = self.map.next_key::<String>()? else { return Ok(None) };
        self.is_at_leaks = key == "leaks";
        seed.deserialize(StrDeserializer::new(&key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        if !self.is_at_leaks {
            return self.map.next_value_seed(seed);
        }
        self.leaks = self.map.next_value_seed(LeakReader::default())?;
        seed.deserialize(SeqDeserializer::new(iter::empty::<()>()))
    }
}

/// Parses a list of leaks, with a pool for each type of value that they repeat.
#[derive(Default)]
struct LeakReader {
    texts: HashSet<Arc<str>>,
    source_lines: HashSet<Arc<SourceLine>>,
    command_lines: HashSet<Arc<[String]>>,
    chains: HashSet<Arc<[Process]>>,
}

impl LeakReader {
    fn share(&mut self, leak: &mut Leak) {
        let Leak { call, action, target, portable_target, rule, because, fix, .. } = leak;
        let Leak { host, database, test, suite, tier, spelled, fix_toml, .. } = leak;
        let optional = [host, database, test, suite, tier, spelled, fix_toml].into_iter().flatten();
        for text in [call, action, target, portable_target, rule, because, fix].into_iter().chain(optional) {
            intern_recent(&mut self.texts, text);
        }
        if let Some(at) = &mut leak.at {
            intern_recent(&mut self.source_lines, at);
        }
        for process in Arc::make_mut(&mut leak.processes) {
            intern_recent(&mut self.command_lines, &mut process.argv);
        }
        intern_recent(&mut self.chains, &mut leak.processes);
    }
}

impl<'de> DeserializeSeed<'de> for LeakReader {
    type Value = Vec<Leak>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<Leak>, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for LeakReader {
    type Value = Vec<Leak>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Vec<Leak>, A::Error> {
        let mut leaks = Vec::new();
        while let Some(mut leak) = list.next_element()? {
            self.share(&mut leak);
            leaks.push(leak);
        }
        Ok(leaks)
    }
}
