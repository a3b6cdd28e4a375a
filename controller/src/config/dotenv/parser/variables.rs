//! The variables that a line can refer to, and the count of their bytes.

use std::collections::{BTreeMap, HashMap};

use super::Cause;
use super::limits::{MAX_ASSIGNED_LEN, MAX_TOTAL_LEN, MAX_VARIABLE_LEN};

/// Looks up a variable that the file itself does not define.
pub type Outside<'a> = &'a dyn Fn(&str) -> Option<String>;

pub struct Variables<'a> {
    defined: BTreeMap<String, String>,
    outside: Outside<'a>,
    /// Each call of `outside` copies a value, which may be long, so each name is looked up only once.
    outside_cache: HashMap<String, Option<String>>,
    /// The bytes in `defined`, as exec counts them.
    total_len: usize,
    /// The same, with the values that have since been replaced.
    assigned_len: usize,
}

impl<'a> Variables<'a> {
    pub fn new(outside: Outside<'a>) -> Self {
        Self { defined: BTreeMap::new(), outside, outside_cache: HashMap::new(), total_len: 0, assigned_len: 0 }
    }

    /// The file's own definition comes first.
    pub fn get(&mut self, name: &str) -> Option<&str> {
        if let Some(value) = self.defined.get(name) {
            return Some(value);
        }
        self.outside_cache.entry(name.to_owned()).or_insert_with(|| (self.outside)(name)).as_deref()
    }

    pub fn define(&mut self, name: &str, value: String) -> Result<(), Cause> {
        if value.contains('\0') {
            return Err(Cause::NulInValue);
        }
        let len = exec_len(name, &value);
        if len > MAX_VARIABLE_LEN {
            return Err(Cause::VariableTooLong);
        }
        if let Some(replaced) = self.defined.insert(name.to_owned(), value) {
            self.total_len -= exec_len(name, &replaced);
        }
        self.total_len += len;
        if self.total_len > MAX_TOTAL_LEN {
            return Err(Cause::TotalTooLong);
        }
        self.assigned_len += len;
        if self.assigned_len > MAX_ASSIGNED_LEN {
            return Err(Cause::TooMuchAssigned);
        }
        Ok(())
    }

    pub fn into_defined(self) -> BTreeMap<String, String> {
        self.defined
    }
}

fn exec_len(name: &str, value: &str) -> usize {
    name.len() + value.len() + "=\0".len()
}
