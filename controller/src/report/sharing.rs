//! Stores the texts that many leaks repeat only once, also while a JSON report is being read.

use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;
use std::{fmt, io, iter};

use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::model::{Leak, Process, Report, SourceLine, Stack, Test, Unnamed};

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
        let mut fields = Fields { map, key: String::new(), leaks: Vec::new(), tests: Vec::new() };
        let report = Report::deserialize(MapAccessDeserializer::new(&mut fields))?;
        Ok(Report { leaks: fields.leaks, tests: fields.tests, ..report })
    }
}

/// Passes a report's fields on to its derived parser. It keeps the two long lists back, and passes on empty ones.
struct Fields<A> {
    map: A,
    /// The name of the field that is being read.
    key: String,
    leaks: Vec<Leak>,
    tests: Vec<Test>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Fields<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        let Some(key) = self.map.next_key::<String>()? else { return Ok(None) };
        self.key = key;
        seed.deserialize(StrDeserializer::new(&self.key)).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        match &*self.key {
            "leaks" => {
                let mut pools = Pools::default();
                self.leaks = self.map.next_value_seed(ListOf::new(|leak| pools.share(leak)))?;
            }
            "tests" => {
                let mut texts = self.leaks.iter().filter_map(|leak| leak.test.clone()).collect();
                let mut files = HashSet::new();
                self.tests = self.map.next_value_seed(ListOf::new(|test| share_test(test, &mut texts, &mut files)))?;
            }
            _ => return self.map.next_value_seed(seed),
        }
        seed.deserialize(SeqDeserializer::new(iter::empty::<()>()))
    }
}

/// `texts` begins with the names of the tests that leaked.
fn share_test(test: &mut Test, texts: &mut HashSet<Arc<str>>, files: &mut HashSet<Arc<String>>) {
    if let Some(file) = &mut test.file {
        intern(files, file);
    }
    if let Some(same) = texts.get(&test.name) {
        test.name = same.clone();
    }
    for text in [&mut test.suite, &mut test.tier].into_iter().flatten() {
        intern(texts, text);
    }
}

/// A pool for each type of value that leaks repeat.
#[derive(Default)]
struct Pools {
    texts: HashSet<Arc<str>>,
    source_lines: HashSet<Arc<SourceLine>>,
    files: HashSet<Arc<String>>,
    stacks: HashSet<Arc<Stack>>,
    reasons: HashSet<Arc<Unnamed>>,
    command_lines: HashSet<Arc<[String]>>,
    chains: HashSet<Arc<[Process]>>,
}

impl Pools {
    fn share(&mut self, leak: &mut Leak) {
        let Leak { call, action, target, portable_target, rule, because, fix, .. } = leak;
        let Leak { host, database, test, suite, tier, spelled, fix_toml, .. } = leak;
        let optional = [host, database, test, suite, tier, spelled, fix_toml].into_iter().flatten();
        for text in [call, action, target, portable_target, rule, because, fix].into_iter().chain(optional) {
            intern_recent(&mut self.texts, text);
        }
        if let Some(file) = &mut leak.test_file {
            intern_recent(&mut self.files, file);
        }
        if let Some(at) = &mut leak.at {
            intern_recent(&mut self.source_lines, at);
        }
        if let Some(stack) = &mut leak.stack {
            for line in Arc::make_mut(stack) {
                intern_recent(&mut self.source_lines, line);
            }
            intern_recent(&mut self.stacks, stack);
        }
        if let Some(unnamed) = &mut leak.unnamed {
            intern_recent(&mut self.reasons, unnamed);
        }
        for process in Arc::make_mut(&mut leak.processes) {
            intern_recent(&mut self.command_lines, &mut process.argv);
        }
        intern_recent(&mut self.chains, &mut leak.processes);
    }
}

/// Parses a list, and calls a function on each item as soon as that is parsed.
struct ListOf<T, F> {
    on_item: F,
    items: Vec<T>,
}

impl<T, F: FnMut(&mut T)> ListOf<T, F> {
    fn new(on_item: F) -> Self {
        Self { on_item, items: Vec::new() }
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(&mut T)> DeserializeSeed<'de> for ListOf<T, F> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Vec<T>, D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de, T: Deserialize<'de>, F: FnMut(&mut T)> Visitor<'de> for ListOf<T, F> {
    type Value = Vec<T>;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Vec<T>, A::Error> {
        while let Some(mut item) = list.next_element()? {
            (self.on_item)(&mut item);
            self.items.push(item);
        }
        Ok(self.items)
    }
}
