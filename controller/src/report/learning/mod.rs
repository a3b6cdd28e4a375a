//! The end of `testfence learn`: every leak is shown, and a policy and a baseline are proposed or saved.

mod proposal;

use std::path::{Path, PathBuf};

use similar::TextDiff;

use self::proposal::PolicyFile;
use super::baseline::{self, Baseline};
use super::destination::Destination;
use super::ledger::KnownLeaks;
use super::{Ledger, Options, Output, terminal};
use crate::config::project::Project;
use crate::config::{SecondSet, Settings};
use crate::error::{Error, Result, status};
use crate::model::Report;
use crate::text::{self, counted};

const BASELINE_NAME: &str = "known-leaks.toml";

pub struct Learning {
    output: Output,
    project: Project,
    policy: PolicyFile,
    /// The set of defaults that the run enforces.
    set: i64,
    baseline_path: PathBuf,
    baseline: Baseline,
    prunes: bool,
    /// The policy's file and the baseline's, under `--write`.
    destinations: Option<[Destination; 2]>,
}

impl Learning {
    /// Reads and checks the files, so that a bad one fails before the tests run. `of_files` are the settings that a run
    /// with no option would have.
    pub fn prepare(
        options: &Options,
        writes: bool,
        run_id: &str,
        settings: &Settings,
        of_files: &Settings,
    ) -> Result<Self> {
        let (project, policy) = (&settings.project, PolicyFile::read(of_files)?);
        let named = options.or_baseline_of(settings).anchored(&project.cwd).baseline;
        let baseline_path = named.map_or_else(|| policy.path.with_file_name(BASELINE_NAME), PathBuf::from);
        if options.files.iter().any(|(_, report)| [&baseline_path, &policy.path].contains(&&project.cwd.join(report))) {
            return Err(Error::own("a report would overwrite the policy or the baseline; give it a file of its own"));
        }
        let destinations = match writes {
            true => Some([
                Destination::new(policy.path.clone(), "policy")?,
                Destination::new(baseline_path.clone(), "baseline")?,
            ]),
            false if options.writes_baseline() => return Err(Error::own("`learn` saves a baseline only with --write")),
            false => None,
        };
        let reports = Options { files: options.files.clone(), ..Options::default() };
        Ok(Self {
            output: Output::prepare(&reports, run_id, project)?.by_cause(),
            project: project.clone(),
            set: if settings.second_set == SecondSet::Off { 1 } else { 2 },
            baseline: match baseline_path.try_exists() {
                Ok(false) => Baseline::default(),
                _ => baseline::file::read(&baseline_path)?,
            },
            prunes: options.prune_baseline,
            policy,
            baseline_path,
            destinations,
        })
    }

    /// No leak fails its test.
    pub fn ledger(&self) -> Ledger {
        Ledger::new(KnownLeaks::All, &self.project)
    }

    /// Returns the status to exit with.
    pub fn deliver(&self, mut report: Report) -> u8 {
        self.baseline.apply(&mut report, &self.project);
        let baseline = self.baseline.update(&mut report, self.prunes, &self.project).baseline;
        let policy = self.proposed_policy(&report, &baseline);
        // The report shows all that the suite does, known or not, and none of it fails the run.
        for leak in &mut report.leaks {
            (leak.known, leak.audited) = (false, true);
        }
        report.stale.clear();
        report.settle();
        let status = self.output.deliver(report);
        let failure = policy.and_then(|policy| self.propose(&policy, &baseline)).err().map(|error| error.print());
        if status == 0 { failure.unwrap_or(0) } else { status }
    }

    fn proposed_policy(&self, report: &Report, baseline: &Baseline) -> Result<String> {
        let why_not = if report.command_status >= status::CEILING {
            "the command did not run to its end"
        } else if report.command_status != 0 && report.tests.is_empty() && report.leaks.is_empty() {
            "the command failed, with no test and no leak"
        } else if !report.unjudged.is_empty() {
            "some calls could not be judged"
        } else {
            let baseline_path = self.needs_file(baseline).then_some(&*self.baseline_path);
            return self.policy.proposed(self.set, baseline_path, &report.leaks);
        };
        Err(Error::own(format!("nothing was learned or written, since {why_not}")))
    }

    fn needs_file(&self, baseline: &Baseline) -> bool {
        !baseline.entries.is_empty() || !self.baseline.entries.is_empty() || self.policy.baseline.is_some()
    }

    fn propose(&self, policy: &str, baseline: &Baseline) -> Result<()> {
        let name = |path: &Path| text::of(path.strip_prefix(&self.project.cwd).unwrap_or(path));
        let old = self.policy.text.as_deref().unwrap_or_default();
        let mut files = Vec::new();
        if policy != old {
            let hunks = TextDiff::from_lines(old, policy).unified_diff().context_radius(0).to_string();
            terminal::print_proposal(&name(&self.policy.path), &hunks);
            files.push(name(&self.policy.path));
        }
        let is_baseline_new = baseline.entries != self.baseline.entries || !self.baseline_path.exists();
        let saves_baseline = self.needs_file(baseline) && is_baseline_new;
        if saves_baseline {
            files.push(format!("{} ({})", name(&self.baseline_path), counted(baseline.entries.len(), "known leak")));
        }
        let files = files.join(" and ");
        match &self.destinations {
            _ if files.is_empty() => terminal::say("the policy needs no change"),
            None => terminal::say(&format!("add --write to save {files}")),
            Some([policy_file, baseline_file]) => {
                // The baseline comes first, so that the policy never names one that is missing.
                if saves_baseline {
                    baseline_file.write(&|out| baseline::file::write(baseline, out))?;
                }
                if policy != old {
                    self.policy.check_unchanged()?;
                    policy_file.write(&|out| out.write_all(policy.as_bytes()))?;
                }
                terminal::say(&format!("wrote {files}"));
            }
        }
        Ok(())
    }
}
