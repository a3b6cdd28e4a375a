//! The flags that say where a report goes.

use std::path::{Path, PathBuf};

#[derive(clap::Args, Clone, Default)]
#[group(id = "reports")]
#[command(next_help_heading = "Reports")]
pub struct Options {
    /// Write a JSON report; {run_id} in FILE is filled in
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write a JUnit XML report; {run_id} in FILE is filled in
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Known leaks, which are still guarded against and listed, but fail nothing
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's leaks to the baseline, and drop its stale entries
    #[arg(long)]
    pub update_baseline: bool,
}

impl Options {
    /// The same options, for use from any directory.
    pub fn anchored(&self, cwd: &Path) -> Self {
        let anchor = |path: &Option<PathBuf>| path.as_ref().map(|path| cwd.join(path));
        Self { json: anchor(&self.json), junit: anchor(&self.junit), baseline: anchor(&self.baseline), ..*self }
    }

    /// These options, and the earlier ones where these are silent.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            json: self.json.or(earlier.json),
            junit: self.junit.or(earlier.junit),
            baseline: self.baseline.or(earlier.baseline),
            update_baseline: self.update_baseline || earlier.update_baseline,
        }
    }
}
