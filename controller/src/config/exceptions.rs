//! The `[[test]]` tables, which allow more for named tests.

use std::fmt;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};
use toml::Spanned;

use super::file::List;
use super::{Entry, Origin, Source, wildcards};
use crate::error::Result;
use crate::text;

/// What some tests may touch, and the others may not.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case", expecting = "a [[test]] table")]
#[schemars(extend("required" = ["match", "reason"]))]
pub struct Test {
    /// The runner's ids of the tests. `*` stands for any text.
    #[serde(rename = "match")]
    patterns: List,
    /// Why they need it.
    reason: String,
    /// Writing here is allowed.
    allow: List,
    /// Reading here is allowed.
    allow_read: List,
    /// Running these is allowed.
    allow_exec: List,
    /// Connecting here is allowed.
    allow_connect: List<true>,
}

/// As serde would read the list, but with a better message for a `[test]` in single brackets.
pub(super) fn test_tables<'de, D: Deserializer<'de>>(input: D) -> std::result::Result<Vec<Spanned<Test>>, D::Error> {
    struct Tables;

    impl<'de> Visitor<'de> for Tables {
        type Value = Vec<Spanned<Test>>;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("tables in double brackets: [[test]]")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut tables: A) -> std::result::Result<Self::Value, A::Error> {
            std::iter::from_fn(|| tables.next_element().transpose()).collect()
        }
    }
    input.deserialize_seq(Tables)
}

#[derive(Clone)]
pub struct Exception {
    pub patterns: Vec<String>,
    pub reason: String,
    pub origin: Origin,
    pub write: Vec<Entry>,
    pub read: Vec<Entry>,
    pub exec: Vec<Entry>,
    pub connect: Vec<Entry>,
}

impl Exception {
    pub(super) fn of_table(table: &Spanned<Test>, source: &Arc<Source>) -> Result<Self> {
        let (origin, test) = (Origin::File(source.clone(), table.span().start), table.get_ref());
        let exception = Self {
            patterns: test.patterns.entries(source).iter().map(|entry| text::of(&entry.text).trim().into()).collect(),
            reason: test.reason.clone(),
            origin: origin.clone(),
            write: test.allow.entries(source),
            read: test.allow_read.entries(source),
            exec: test.allow_exec.entries(source),
            connect: test.allow_connect.entries(source),
        };
        if exception.patterns.is_empty() || exception.patterns.iter().any(String::is_empty) {
            return Err(origin.error("this [[test]] names no test; give its id, or a glob over ids: match = \"…\""));
        }
        if exception.reason.trim().is_empty() {
            return Err(origin.error("this [[test]] has no reason; say why the test needs it: reason = \"…\""));
        }
        if exception.lists().iter().all(|(_, entries)| entries.is_empty()) {
            return Err(
                origin.error("this [[test]] allows nothing; add allow, allow-read, allow-exec or allow-connect")
            );
        }
        Ok(exception)
    }

    pub fn is_for(&self, test: &str) -> bool {
        self.patterns.iter().any(|pattern| wildcards::matches_test(pattern, test))
    }

    pub fn has_entry_at(&self, origin: &Origin) -> bool {
        let Origin::File(source, offset) = origin else { return false };
        let mut entries = self.lists().into_iter().flat_map(|(_, entries)| entries);
        entries.any(|entry| matches!(&entry.origin, Origin::File(own, at) if Arc::ptr_eq(own, source) && at == offset))
    }

    /// Each list, with its key.
    pub fn lists(&self) -> [(&'static str, &[Entry]); 4] {
        [
            ("allow", &self.write),
            ("allow-read", &self.read),
            ("allow-exec", &self.exec),
            ("allow-connect", &self.connect),
        ]
    }
}
