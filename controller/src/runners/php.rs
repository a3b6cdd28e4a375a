//! PHPUnit, whose adapter is a file that PHP runs before the script, as its `auto_prepend_file`.
//!
//! The setting comes from one more folder of ini files, because the kernel and not the command line may be what
//! starts PHP, by a `#!` line.

use std::ffi::OsString;

use super::{Changes, Injection, Launch};
use crate::model::{Runner, runner_of};

const SETTING: &str = "auto_prepend_file";
const FOLDERS_VARIABLE: &str = "PHP_INI_SCAN_DIR";
/// Our ini file takes the adapter's path from this.
const ADAPTER_VARIABLE: &str = "TESTFENCE_PHP_ADAPTER";

pub fn starts(runner: &Runner, launch: &Launch) -> bool {
    runner_of(&launch.words).is_some_and(|found| found.name == runner.name)
}

pub fn inject(launch: &Launch, changes: &mut Changes) -> Injection {
    let adapter = launch.adapter("php/prepend.php")?;
    let options = php_options(launch);
    if launch.variable(ADAPTER_VARIABLE).is_some() || options.iter().any(|option| option.ends_with(&adapter)) {
        return Ok(Vec::new());
    }
    if options.iter().any(|option| option.contains(SETTING)) {
        return Err(format!("its command line sets {SETTING}"));
    }
    // With these, PHP reads no ini file.
    if options.iter().any(|option| option == "-n" || option == "--no-php-ini") {
        let mut words = launch.exact_words.clone();
        words.insert(1, format!("-d{SETTING}={adapter}").into());
        changes.words = Some(words);
        return Ok(Vec::new());
    }
    // An empty entry stands for PHP's own folder, while an empty list has no folder at all.
    let mut folders = launch.variable(FOLDERS_VARIABLE).map(OsString::from).unwrap_or_default();
    if launch.variable(FOLDERS_VARIABLE).is_none_or(|theirs| !theirs.is_empty()) {
        folders.push(":");
    }
    folders.push(launch.adapter("php/ini")?);
    Ok(vec![(FOLDERS_VARIABLE, Some(folders)), (ADAPTER_VARIABLE, Some(adapter.into()))])
}

/// The words between `php` and its script.
fn php_options<'a>(launch: &'a Launch) -> &'a [String] {
    let script = launch.script_word();
    let position = launch.words.iter().skip(1).position(|word| Some(word) == script.as_ref());
    &launch.words[1..=position.unwrap_or(0)]
}
