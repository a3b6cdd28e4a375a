//! `--all-tiers`: one run for each tier, and one report.

use std::io::{BufReader, BufWriter, Seek, Write};

use super::controller::{self, Plan};
use super::front;
use crate::error::{Context, Result, status};
use crate::model::Report;
use crate::os::signals;
use crate::report::{self, Output};
use crate::state::files;
use crate::text;

/// `plan` makes the plan of a run under no tier.
pub fn run_all(plan: impl Fn() -> Plan, output: &Output) -> Result<u8> {
    let (mut reports, mut failure) = (Vec::<Report>::new(), None);
    for tier in plan().settings.run.tiers {
        let _ = writeln!(std::io::stderr(), "testfence: tier {}", text::printable(&tier.name));
        let mut plan = Plan { run_id: files::new_run_id(), ..plan() };
        plan.settings.run.tier = Some(tier);
        let mut file = tempfile::tempfile().context("make a temp file")?;
        let keep = |report: Report| match serde_json::to_writer(BufWriter::new(&file), &report) {
            Ok(()) => report.exit_status,
            Err(_) => status::OWN_ERROR,
        };
        let status = front::run(|front| controller::control(plan, front, keep))?;
        match file.rewind().ok().and_then(|()| serde_json::from_reader(BufReader::new(&file)).ok()) {
            Some(report) => reports.push(report),
            // It has said why, and the next tier would only say the same.
            None => failure = Some(status),
        }
        if let Some(signal) = signals::interruption() {
            failure = failure.or(Some(status::SIGNALLED + signal as u8));
        }
        if failure.is_some() {
            break;
        }
    }
    let status = if reports.is_empty() { 0 } else { output.deliver(report::merge(reports)) };
    Ok(if status == 0 { failure.unwrap_or(0) } else { status })
}
