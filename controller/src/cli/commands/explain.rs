//! `testfence explain`

use std::ffi::OsString;
use std::path::Path;
use std::time::SystemTime;

use crate::config::{self, Environment, SecondSet, Settings};
use crate::error::{Error, Result, status};
use crate::judge::members::Members;
use crate::judge::{Coverage, Explanation, Judge, Verdict};
use crate::model::Kind;
use crate::os::find_program;
use crate::report;
use crate::rules::Policy;
use crate::rules::databases::{is_url, without_secrets};
use crate::text::{self, printable};

#[derive(clap::Args)]
pub struct Options {
    /// Judge reading TARGET, not writing it
    #[arg(long, group = "kind")]
    read: bool,
    /// Judge running TARGET
    #[arg(long, group = "kind")]
    exec: bool,
    /// Judge connecting to TARGET
    #[arg(long, group = "kind")]
    connect: bool,
    /// Judge it for the test with this id, which may have exceptions
    #[arg(long, value_name = "ID")]
    test: Option<String>,
    /// A path, a program and its arguments in one word, an address or a database's URL
    target: OsString,
    #[command(flatten)]
    policy: config::Options,
}

pub fn run(options: &Options, environment: &Environment) -> Result<u8> {
    if options.target.is_empty() {
        return Err(Error::own("the target is empty"));
    }
    let settings = Settings::load(&options.policy, environment)?;
    let target = Path::new(&options.target);
    let in_home = target.strip_prefix("~").ok().zip(settings.project.home());
    let target = &in_home.map_or(target.to_owned(), |(rest, home)| home.join(rest));
    let kind = match options {
        Options { read: true, .. } => Kind::Read,
        Options { exec: true, .. } => Kind::Exec,
        _ if options.connect || is_url(text::bytes(target)) => Kind::Connect,
        _ => Kind::Write,
    };
    let exceptions = options.test.as_ref().map(|test| settings.exceptions_for(test)).unwrap_or_default();
    let (verdict, rule) = explain(settings.clone(), &exceptions, kind, target)?;
    let reason = rule
        .as_ref()
        .and_then(|rule| settings.exceptions.iter().find(|exception| exception.has_entry_at(&rule.origin)));
    let reason = reason.map(|exception| ("reason", exception.reason.clone()));
    let has_none = options.test.as_ref().filter(|_| exceptions.is_empty() && !settings.exceptions.is_empty());
    let note = has_none.map(|test| ("test", format!("no [[test]] matches {test}")));
    let warning = match verdict {
        Verdict::Allowed if settings.second_set == SecondSet::Warns => {
            match explain(Settings { second_set: SecondSet::Enforced, ..settings }, &exceptions, kind, target)? {
                (Verdict::Leak(found), _) => {
                    Some(("warning", format!("it is live under --defaults 2: {}", found.because)))
                }
                _ => None,
            }
        }
        _ => None,
    };

    let given = without_secrets(&text::of(target));
    let is_live = matches!(verdict, Verdict::Leak(_));
    let (target, details) = match (verdict, rule) {
        (Verdict::Leak(found), _) => (
            report::with_database(found.target.to_string(), found.database.as_deref()),
            [("rule", found.rule.text), ("from", found.rule.origin), ("because", found.because)]
                .into_iter()
                .chain([("fix", found.fix.to_string())])
                .chain(["toml", ""].into_iter().zip(found.fix.toml().unwrap_or_default().lines().map(Into::into)))
                .collect(),
        ),
        (Verdict::Unknown(cause), _) => return Err(Error::own(format!("can't judge {given}: {cause}"))),
        (_, Some(rule)) if rule.is_live() => (given, vec![("because", "it is a fake, or this run's own".to_owned())]),
        (_, Some(rule)) => {
            (given, vec![("rule", rule.text.clone()), ("from", rule.origin.to_string()), ("because", rule.reason())])
        }
        (_, None) => (given, vec![("because", "no rule makes it live".to_owned())]),
    };
    let mut out = format!("{}: {kind} {}\n", if is_live { "live" } else { "allowed" }, printable(&target));
    for (label, detail) in details.into_iter().chain(reason).chain(note).chain(warning) {
        out += &format!("  {label:<8} {}\n", printable(&detail));
    }
    super::print(&out)?;
    Ok(if is_live { status::LEAK } else { 0 })
}

fn explain(settings: Settings, exceptions: &[usize], kind: Kind, target: &Path) -> Result<Explanation> {
    let coverage = Coverage { shim_lane: true, kernel_lane: true, ..Coverage::default() };
    let environment = &settings.project.environment.clone();
    let policy = Policy::new(settings)?.with_exceptions(exceptions)?;
    let judge = Judge::new(policy, Members::Descendants, coverage, SystemTime::now());
    match kind {
        Kind::Exec => Ok(explain_command(&judge, target, environment)),
        Kind::Connect => judge.explain_connection(target).map_err(Error::own),
        _ => Ok(judge.explain_path(kind, target)),
    }
}

/// `command` is a program, and perhaps its arguments.
fn explain_command(judge: &Judge, command: &Path, environment: &Environment) -> Explanation {
    let find = |program: &Path| find_program(program, environment.get("PATH"), Path::new(""));
    let words = Vec::from_iter(text::bytes(command).split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()));
    match (find(command).filter(|path| path.exists()), &words[..]) {
        (None, [program, arguments @ ..]) => {
            judge.explain_program(text::path(program), find(text::path(program)).as_deref(), arguments)
        }
        (installed, _) => judge.explain_program(command, installed.as_deref(), &[]),
    }
}
