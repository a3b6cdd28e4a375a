//! `--all-tiers`: one run for each tier, and one report.

use std::io::{self, BufReader, Seek, Write};

use super::controller::{self, Plan};
use super::front::{self, Exit};
use crate::error::{Context, Result, status};
use crate::model::Report;
use crate::model::Unjudged;
use crate::os;
use crate::os::signals;
use crate::report;
use crate::state::files;

/// `plan` makes the plan of a run under no tier.
pub fn run_all(plan: impl Fn() -> Plan, deliver: impl FnOnce(Report) -> u8) -> Result<u8> {
    let status = run_and_report(plan, deliver);
    // A signal that has cut the tiers short ends testfence too, as it would end a shell's loop over them.
    let signal =
        signals::interruption().filter(|&signal| status == status::SIGNALLED + signal as u8 || signal == libc::SIGINT);
    Ok(Exit { status, signal }.carry_out())
}

fn run_and_report(plan: impl Fn() -> Plan, deliver: impl FnOnce(Report) -> u8) -> u8 {
    let (mut reports, mut failure) = (Vec::<Report>::new(), None);
    let tiers = plan().settings.run.tiers;
    for tier in &tiers {
        report::say(&format!("tier {}", tier.name));
        let mut plan = Plan { run_id: files::new_run_id(), ..plan() };
        plan.settings.run.tier = Some(tier.clone());
        match run_one(plan) {
            Ok(Ok(report)) => reports.push(report),
            // The controller has said why, and the next tier would only say the same.
            Ok(Err(status)) => failure = Some(status),
            Err(error) => failure = Some(error.print()),
        }
        if let Some(signal) = signals::interruption() {
            failure = failure.or(Some(status::SIGNALLED + signal as u8));
        }
        if failure.is_some() {
            break;
        }
    }
    if reports.is_empty() {
        return failure.unwrap_or(status::OWN_ERROR);
    }
    let missing: Vec<_> = tiers[reports.len()..].iter().map(|tier| tier.name.as_str()).collect();
    let mut merged = report::merge(reports);
    if !missing.is_empty() && signals::interruption().is_none() {
        let cause = format!("these tiers gave no report: {}", missing.join(", "));
        merged.unjudged.push(Unjudged { cause, count: 0, blocked: false, tier: None });
        merged.settle();
    }
    let status = deliver(merged);
    if status == 0 { failure.unwrap_or(0) } else { status }
}

/// The tier's report, or else the status of a controller that gave none.
fn run_one(plan: Plan) -> Result<std::result::Result<Report, u8>> {
    // The controller is a fork, so the report comes back through a file that both have open.
    let mut file = os::unnamed_file(|_| Ok(())).context("make a file for a tier's report")?;
    let store = |report: Report| {
        let stored = serde_json::to_vec(&report).map_err(io::Error::from).and_then(|json| (&file).write_all(&json));
        stored.context("store a tier's report").map_or_else(|error| error.print(), |()| 0)
    };
    match front::stand_in(|front| controller::control(plan, front, store))?.status {
        0 => {
            file.rewind().context("read a tier's report")?;
            serde_json::from_reader(BufReader::new(file)).context("read a tier's report").map(Ok)
        }
        status => Ok(Err(status)),
    }
}
