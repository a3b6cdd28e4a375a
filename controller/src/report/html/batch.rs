//! Packs records for the page's script. `templates/script/records.js` unpacks them.

use std::collections::HashMap;
use std::iter;

use serde::Serialize;

/// A batch ends once its records have this much text. Only one is in memory at a time, so a large report is never
/// copied whole.
const BYTES_PER_BATCH: usize = 256 * 1024;

/// The name and the text of each field.
pub type Record<const FIELDS: usize> = [(&'static str, String); FIELDS];

/// Some records of one list. A text that several of them share is stored once.
#[derive(Serialize)]
pub struct Batch {
    list: &'static str,
    fields: Vec<&'static str>,
    texts: Vec<String>,
    /// For each record, the position in `texts` of each field's text.
    rows: Vec<Vec<usize>>,
}

pub fn batches<const FIELDS: usize>(
    list: &'static str,
    records: impl Iterator<Item = Record<FIELDS>>,
) -> impl Iterator<Item = Batch> {
    let mut records = records.peekable();
    iter::from_fn(move || {
        let fields = records.peek()?.iter().map(|(name, _)| *name).collect();
        let (mut texts, mut positions) = (Vec::new(), HashMap::new());
        let mut position_of = |text: String| {
            *positions.entry(text).or_insert_with_key(|text| {
                texts.push(text.clone());
                texts.len() - 1
            })
        };
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while bytes < BYTES_PER_BATCH
            && let Some(record) = records.next()
        {
            bytes += record.iter().map(|(_, text)| text.len()).sum::<usize>();
            rows.push(record.into_iter().map(|(_, text)| position_of(text)).collect());
        }
        Some(Batch { list, fields, texts, rows })
    })
}
