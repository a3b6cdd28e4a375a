//! Verdicts on database servers: whether a connection goes through a gate, and what its client may then do.

use std::io;

use super::connections::{Destination, OWN_SERVER, is_local};
use super::servers::Server;
use super::{Judge, Judgement, Verdict};
use crate::model::{DatabaseUse, EVERY_DATABASE, Engine, Finding, Fix, GatedServer, Kind, Permission, Unlisted};
use crate::rules::databases::{DatabaseRule, is_test_database, url_of};
use crate::rules::{Effect, Role, Rule};

/// The index that advice suggests for tests. It is the last that Redis has by default.
const SPARE_INDEX: &str = "15";

/// Why a server is live as a whole, before its databases are told apart.
#[derive(PartialEq, Eq)]
pub enum LiveBecause {
    ItWasListening,
    OfARule,
    /// This variable names it in a URL. Another may name a test database there.
    OfAUrl {
        source: String,
        has_test_database: bool,
    },
}

impl LiveBecause {
    pub fn new(is_by_rule: bool) -> Self {
        if is_by_rule { Self::OfARule } else { Self::ItWasListening }
    }
}

impl Judge {
    /// Turns the verdict on a connection into "through a gate", where only some of the server's databases are live.
    /// `identify` says what kind of server it is. That can be slow, so it is called only if it matters.
    pub(super) fn unless_gated(
        &self,
        verdict: Verdict,
        identify: impl FnOnce() -> io::Result<Option<(Server, LiveBecause)>>,
    ) -> Judgement {
        let all_rules = &self.policy.endpoints().databases;
        let may_be_gated = match verdict {
            Verdict::Leak(_) => true,
            Verdict::Allowed => all_rules.iter().any(|database| database.rule.is_live()),
            _ => false,
        };
        if !may_be_gated {
            return Ok(verdict);
        }
        let Some((Server { engine, endpoint, address, names }, live_because)) = identify()? else { return Ok(verdict) };
        let rules = self.policy.endpoints().databases_at(engine, address, &names);
        let has_rule = |effect| rules.iter().any(|&position| all_rules[position].rule.effect == effect);
        let (goes_by_name, named_by) = match live_because {
            LiveBecause::ItWasListening => (true, None),
            LiveBecause::OfARule => (false, None),
            LiveBecause::OfAUrl { source, has_test_database } => (has_test_database, Some(source)),
        };
        let host = names.first().cloned();
        let unlisted = match verdict {
            Verdict::Leak(_) if goes_by_name && engine != Engine::Redis => Unlisted::ByName,
            Verdict::Leak(_) if has_rule(Effect::Allow) => Unlisted::Live,
            Verdict::Leak(mut finding) => {
                // The Redis key gate's rule has advice of its own.
                if self.policy.endpoints().for_address(address, &names).rule.is_none_or(|rule| rule.fix.is_none()) {
                    let example = if engine == Engine::Redis { SPARE_INDEX } else { "NAME" };
                    let advice = if named_by.is_some() { finding.fix.advice } else { OWN_SERVER.to_owned() };
                    finding.fix = allow_one(advice, engine, url_of(engine, address, host.as_deref(), example));
                }
                return Ok(Verdict::Leak(finding));
            }
            _ if has_rule(Effect::Live) => Unlisted::Allowed,
            _ => return Ok(verdict),
        };
        let exceptions = self.exceptions.clone();
        Ok(Verdict::Gated(Box::new(GatedServer {
            engine,
            endpoint,
            address,
            host,
            named_by,
            rules,
            unlisted,
            exceptions,
        })))
    }

    /// An error if a live database might be at this address, but its host could not be looked up.
    pub(super) fn check_database_hosts(&self, to: &Destination) -> io::Result<()> {
        match self.policy.endpoints().doubt_about_databases(to.address, &to.names) {
            Some(doubt) if !(doubt.is_outage && is_local(to.address.ip())?) => Err(io::Error::other(doubt.cause)),
            _ => Ok(()),
        }
    }

    /// The user's rule that fits a database best.
    pub(super) fn database_rule(&self, server: &GatedServer, name: &str) -> Option<&DatabaseRule> {
        let rules = server.rules.iter().map(|&position| &self.policy.endpoints().databases[position]);
        let fitting = rules.filter_map(|database| Some((database.fit(name)?, database)));
        fitting.max_by(|(one, _), (other, _)| one.cmp(other)).map(|(_, database)| database)
    }

    /// What a client's command would leak, if anything.
    pub fn database_leak(&self, server: &GatedServer, using: &DatabaseUse) -> Option<Finding> {
        let (DatabaseUse::Read(name) | DatabaseUse::Change(name)) = using else {
            let because = "the command acts on the whole server, and so on its live databases too".to_owned();
            let fix = "keep to the test's own database, or run this test against a server that the run starts";
            return Some(built_in_finding(server, EVERY_DATABASE, because, Fix::advice(fix)));
        };
        let (engine, url) = (server.engine, self.database_rule(server, name));
        let rule = url.map(|url| &url.rule);
        let is_maintenance = engine.facts().maintenance.contains(&&**name);
        let is_allowed = match (rule, server.unlisted) {
            // A glob such as `*` is no reason to keep a client from managing the allowed databases.
            _ if is_maintenance && matches!(using, DatabaseUse::Read(_)) && url.is_none_or(DatabaseRule::is_glob) => {
                true
            }
            (Some(rule), _) => !rule.is_live(),
            (None, Unlisted::Allowed) => true,
            (None, Unlisted::ByName) => is_test_database(engine, name),
            (None, Unlisted::Live) => false,
        };
        if is_allowed {
            return None;
        }
        if let Some(rule) = rule {
            let finding = rule.finding(Kind::Connect, server.endpoint.clone(), Fix::advice("use another database"));
            return Some(Finding { database: Some(name.clone()), host: server.host.clone(), ..finding });
        }
        let why_live = match &server.named_by {
            Some(source) => format!("is named by {source}"),
            None => "was listening before the run".to_owned(),
        };
        let because = match server.unlisted {
            _ if is_maintenance => format!("{name} is the server's own database, which tests may only read"),
            Unlisted::ByName if engine == Engine::Mongo && name == "test" => {
                format!("test is MongoDB's default database, on a server that {why_live}")
            }
            Unlisted::ByName => format!("{name} lacks the word `test`, and its server {why_live}"),
            _ => format!("no rule allows database {name} on this live server"),
        };
        Some(built_in_finding(server, name, because, fix_for(server, name)))
    }
}

pub fn url_on(server: &GatedServer, database: &str) -> String {
    url_of(server.engine, server.address, server.host.as_deref(), database)
}

fn built_in_finding(server: &GatedServer, database: &str, because: String, fix: Fix) -> Finding {
    let rule = Rule::built_in(Effect::Live, url_on(server, EVERY_DATABASE), Role::Plain, "");
    let finding = rule.finding(Kind::Connect, server.endpoint.clone(), fix);
    Finding { because, database: Some(database.to_owned()), host: server.host.clone(), ..finding }
}

fn allow_one(advice: impl Into<String>, engine: Engine, url: String) -> Fix {
    let lead = match engine {
        Engine::Redis => "allow an index that is only for tests",
        _ => "allow a database that is only for tests",
    };
    Fix::new(advice, Some(Permission { lead, ..Permission::new(Kind::Connect, url) }))
}

/// The advice for a live database. It never allows that database itself, since that would let the same damage through.
fn fix_for(server: &GatedServer, name: &str) -> Fix {
    let advice = match server.unlisted {
        Unlisted::ByName => "use a database with the word `test` in its name",
        _ => "use an allowed database",
    };
    let example = if server.engine == Engine::Redis && name != SPARE_INDEX { SPARE_INDEX } else { "NAME" };
    allow_one(advice, server.engine, url_on(server, example))
}
