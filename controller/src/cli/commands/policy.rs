//! `testfence policy`

use std::collections::HashSet;
use std::fmt::Write;

use toml::{Table, Value};

use crate::config::{self, Entry, Environment, SecondSet, Settings, pattern};
use crate::error::Result;
use crate::report;
use crate::rules::databases::without_secrets;
use crate::rules::paths::PathRules;
use crate::rules::{Effect, Policy, Role, Rule};
use crate::text::{self, printable};

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    policy: config::Options,
}

const SECOND_SET: &str = "Its rules for data, the desktop and other machines are not listed.";

/// An entry as a file would have it, and its rule.
type Line<'a> = (Vec<u8>, &'a Rule);

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    let policy = Policy::new(Settings::load(&options.policy, environment)?)?;
    let settings = policy.settings();
    let source = settings.file.as_ref().map_or("no policy file".to_owned(), |file| printable(&text::of(file)));
    let personal = settings.personal_file.as_ref().map(|file| format!(", your own {}", printable(&text::of(file))));
    let personal = personal.unwrap_or_default();
    let mut out = format!(
        "# The policy in force, from the built-in rules{personal} and {source}.\n# A write that no rule covers is a leak.\n\
         # Other tools' caches and housekeeping are exceptions that are not listed here: ask `testfence explain PATH`.\n\n"
    );
    let mode = Value::try_from(settings.mode).map(|mode| mode.to_string()).unwrap_or_default();
    let shadow = Value::try_from(settings.shadow).map(|method| method.to_string()).unwrap_or_default();
    let _ = writeln!(out, "mode = {mode}\nshadow = {shadow}\nallow-io-uring = {}", settings.allow_io_uring);

    let _ = match settings.second_set {
        SecondSet::Off => writeln!(out, "defaults = 1"),
        SecondSet::Warns => writeln!(out, "# defaults = 2 only warns here, because CI is set. {SECOND_SET}"),
        SecondSet::Enforced => writeln!(out, "defaults = 2 # {SECOND_SET}"),
    };
    let _ = writeln!(out, "strict = {}", settings.strict);
    if let Some(baseline) = &settings.baseline {
        let _ = writeln!(out, "baseline = {}", Value::from(text::of_bytes(&pattern::escape(baseline))));
    }

    let paths = |rules| paths(&policy, rules);
    section(&mut out, "write", paths(policy.write()));
    let _ = writeln!(out, "protect-checkout = {}\nprotect-data = {}", settings.protect_checkout, settings.protect_data);
    section(&mut out, "read", paths(policy.read()));
    let programs = policy.programs().groups().flat_map(|group| {
        let by_name = group.names.values().chain(group.globs.iter().map(|(_, rule)| rule));
        by_name.map(by_text).chain(paths(&group.paths).into_iter().map(with_words))
    });
    section(&mut out, "exec", programs.collect());
    let addresses = policy
        .endpoints()
        .with_addresses()
        .map(|(_, rule)| rule)
        .chain(policy.endpoints().abstracts.iter().map(|(_, rule)| rule));
    section(&mut out, "connect", addresses.map(by_text).chain(paths(&policy.endpoints().sockets)).collect());
    let _ = writeln!(out, "offline = {}", settings.offline);
    service_tables(&mut out, settings);
    exceptions(&mut out, settings);
    super::print(&out).map(|()| 0)
}

/// The tables that only a wrapped command gets, where the policy has them.
fn service_tables(out: &mut String, Settings { run, env, .. }: &Settings) {
    let list = |entries: &[Entry]| Value::from(entries.iter().map(|entry| text::of(&entry.text)).collect::<Vec<_>>());
    // Builds a table without the keys that are unset, empty or false. A table with no key left is `None`.
    let table = |pairs: Vec<(&str, Option<Value>)>| {
        let pairs = pairs.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        let is_empty = |value: &Value| value.as_array().is_some_and(Vec::is_empty) || *value == Value::from(false);
        let table: Table = pairs.filter(|(_, value)| !is_empty(value)).collect();
        (!table.is_empty()).then_some(Value::Table(table))
    };
    let overrides = env.overrides.iter().map(|(name, declared)| {
        let value = declared.value.clone().map(Value::from);
        (name.as_str(), table(vec![("value", value), ("reason", Some(declared.reason.as_str().into()))]))
    });
    let tiers = run.tiers.iter().map(|tier| {
        let variables = tier.variables.iter().map(|(name, value)| (name.clone(), Value::from(&**value))).collect();
        (&*tier.name, table(vec![("env", Some(Value::Table(variables)))]))
    });
    let isolate = table(vec![
        ("enabled", Some(run.isolate.into())),
        ("unset", Some(list(&run.unset))),
        ("share", Some(list(&run.share))),
    ]);
    let env = table(vec![
        ("base", env.base.as_ref().map(|base| text::of_bytes(&pattern::escape(&base.path)).into())),
        ("watch", Some(env.watched.patterns().collect::<Vec<_>>().into())),
        ("drop-secrets", Some(run.drop_secrets.into())),
        ("keep", Some(list(&run.kept_secrets))),
        ("override", table(overrides.collect())),
    ]);
    let redis = run.redis.as_ref().and_then(|redis| {
        let url = report::mask_url(&text::of(&redis.url.text)).as_ref().into();
        table(vec![("url", Some(url)), ("scripts", Some(redis.scripts.into()))])
    });
    let limits = table(vec![
        ("timeout", run.timeout.map(|timeout| humantime::format_duration(timeout).to_string().into())),
        ("max-memory", run.max_memory.map(|bytes| bytes.to_string().into())),
    ]);
    let tables = table(vec![
        ("isolate", isolate),
        ("env", env),
        ("tier", table(tiers.collect())),
        ("redis", redis),
        ("limits", limits),
    ]);
    if let Some(Value::Table(tables)) = tables {
        let _ = write!(out, "\n{tables}");
    }
}

fn exceptions(out: &mut String, settings: &Settings) {
    for exception in &settings.exceptions {
        let (patterns, reason) = (Value::from(exception.patterns.clone()), Value::from(&*exception.reason));
        let _ = writeln!(out, "\n[[test]] # {}", printable(&exception.origin.to_string()));
        let _ = writeln!(out, "match = {patterns}\nreason = {reason}");
        for (key, entries) in exception.lists().into_iter().filter(|(_, entries)| !entries.is_empty()) {
            let shown = |entry: &Entry| {
                let written = text::of(&entry.text);
                // This output may be saved in another folder than the file that has the entry.
                let is_path = matches!(key, "allow" | "allow-read") || written.starts_with('.');
                if is_path && !written.starts_with(['/', '~', '$']) {
                    let folder = settings.project.abbreviate(entry.origin.directory(&settings.project));
                    return format!("{}/{written}", text::of_bytes(&pattern::escape(&folder)));
                }
                without_secrets(&written)
            };
            let _ = writeln!(out, "{key} = {}", Value::from(Vec::from_iter(entries.iter().map(shown))));
        }
    }
}

fn by_text(rule: &Rule) -> Line<'_> {
    (rule.text.clone().into_bytes(), rule)
}

/// A rule for a program's path may have words after it. Such a rule is shown as it was written.
fn with_words((entry, rule): Line) -> Line {
    if rule.text.contains(' ') && !entry.contains(&b' ') { by_text(rule) } else { (entry, rule) }
}

fn paths<'a>(policy: &Policy, rules: &'a PathRules) -> Vec<Line<'a>> {
    let mut lines = Vec::new();
    for (rule, base, glob) in &rules.listed {
        let mut entry = pattern::escape(&policy.settings().project.abbreviate(base));
        match glob {
            Some(glob) => {
                if entry != b"/" {
                    entry.push(b'/');
                }
                entry.extend(glob.glob().bytes());
            }
            // A rule that lost a tie is not in force, and would win it if it were read back as the user's.
            None if rules.find(base).is_some_and(|winner| winner.effect != rule.effect) => continue,
            None => {}
        }
        lines.push((entry, &**rule));
    }
    lines
}

fn section(out: &mut String, name: &str, lines: Vec<Line>) {
    let _ = writeln!(out, "\n[{name}]");
    for (key, effect) in [("live", Effect::Live), ("allow", Effect::Allow)] {
        let _ = writeln!(out, "{key} = [");
        let mut seen = HashSet::new();
        for (entry, rule) in lines.iter().filter(|(entry, rule)| rule.effect == effect && seen.insert(entry)) {
            let note = printable(&if rule.origin.is_user() {
                rule.origin.to_string()
            } else {
                format!("built in: {}", rule.because)
            });
            // These rules have exceptions, or depend on what is running, which a file can't express. They become
            // comments.
            let is_special = matches!(rule.role, Role::Redis | Role::Socket | Role::Dotfiles);
            let _ = match str::from_utf8(entry).ok().filter(|entry| !is_special && printable(entry) == **entry) {
                Some(entry) => writeln!(out, "  {}, # {note}", Value::from(entry)),
                None => writeln!(out, "  # {} ({note})", printable(&text::of_bytes(entry))),
            };
        }
        out.push_str("]\n");
    }
}
