//! A baseline as TOML. Every later release must go on reading each version written here.

use std::io::{self, Write};
use std::path::Path;

use serde::Deserialize;
use toml::Spanned;

use super::Baseline;
use crate::config::Source;
use crate::error::{Error, Result};
use crate::model::{BaselineEntry, Kind};
use crate::text;

const VERSION: u32 = 1;
const MAX_LEN: u64 = 64 << 20;

const HEADER: &str = "\
# Known leaks: testfence still guards against them, but they fail no run.
# `--update-baseline` rewrites this file. It keeps an entry's `note`, but no comment.
";

#[derive(Deserialize)]
struct Versioned {
    version: Option<Spanned<u32>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    leak: Vec<RawEntry>,
}

/// An entry as it is in the file, which a user may have edited.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[leak]] table")]
struct RawEntry {
    suite: Option<String>,
    test: Option<String>,
    kind: Kind,
    target: Spanned<String>,
    database: Option<String>,
    tier: Option<String>,
    #[serde(default)]
    creates: bool,
    #[serde(default)]
    below: bool,
    note: Option<String>,
}

pub fn read(path: &Path) -> Result<Baseline> {
    let source = Source::read(path, MAX_LEN)?;
    if source.text.trim().is_empty() {
        return Ok(Baseline::default());
    }
    // Check the version first, because a newer file's unknown keys would give a confusing error.
    let Some(version) = source.parse::<Versioned>()?.version else {
        return Err(Error::own(format!(
            "{} is no baseline: it has no `version = {VERSION}` at its top",
            text::of(path)
        )));
    };
    if *version.get_ref() > VERSION {
        let cause = format!("a newer testfence wrote this baseline; this one reads version {VERSION}, so upgrade it");
        return Err(source.error(version.span().start, cause));
    }
    let entry = |raw: RawEntry| {
        let target = raw.target.get_ref();
        if target.trim().is_empty() {
            return Err(source.error(raw.target.span().start, "the target is empty"));
        }
        let non_empty = |text: Option<String>| text.filter(|text| !text.is_empty()).map(Into::into);
        Ok(BaselineEntry {
            suite: non_empty(raw.suite.map(|suite| normalise(&suite).to_owned())),
            test: non_empty(raw.test),
            kind: raw.kind,
            target: if matches!(raw.kind, Kind::Write | Kind::Read) { normalise(target) } else { target }.into(),
            database: non_empty(raw.database),
            tier: non_empty(raw.tier),
            creates: raw.creates,
            below: raw.below,
            note: non_empty(raw.note),
        })
    };
    source.parse::<File>()?.leak.into_iter().map(entry).collect::<Result<_>>().map(Baseline::new)
}

/// Removes a trailing slash and a leading `./`, unless that `./` keeps a `~` or `$` literal.
fn normalise(path: &str) -> &str {
    let path = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(path);
    path.strip_prefix("./").filter(|rest| !rest.starts_with(['~', '$'])).unwrap_or(path)
}

pub fn write(baseline: &Baseline, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{HEADER}version = {VERSION}")?;
    for entry in &baseline.entries {
        write!(out, "\n[[leak]]\n{}", toml::to_string(entry).map_err(io::Error::other)?)?;
    }
    Ok(())
}
