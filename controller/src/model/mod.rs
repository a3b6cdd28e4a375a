//! The types that all the later layers share: who made a call, what was found, and what is reported.

mod answer;
mod caller;
mod change;
mod database;
mod finding;
mod fix;
mod kind;
mod leak;
mod mode;
mod report;
mod source_line;
mod unnamed;

pub use testfence_policy::runners::{Integration, Language, Runner};

pub use self::answer::{Answer, Ending};
pub use self::caller::{Caller, Presence};
pub use self::change::{ChangeKind, FileChange};
pub use self::database::{DatabaseUse, EVERY_DATABASE, Engine, GatedServer, Unlisted};
pub use self::finding::{Finding, MatchedRule, RuleSubject, Target};
pub use self::fix::{Fix, Permission};
pub use self::kind::{Kind, Locus};
pub use self::leak::{Leak, Process};
pub use self::mode::{Mode, ShadowMethod};
pub use self::report::{
    BaselineEntry, Origin, Outcome, REPORT_VERSION, Reached, Report, Test, TestRun, Unguarded, Unjudged, UsedDatabase,
    first_failure,
};
pub use self::source_line::{SourceLine, Stack};
pub use self::unnamed::{Unnamed, runner_of};
