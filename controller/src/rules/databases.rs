//! Rules that name databases by URL, and the built-in rule about a test database's name.

use std::net::SocketAddr;

use globset::{GlobBuilder, GlobMatcher};
use percent_encoding::percent_decode_str;

use super::Rule;
use super::address::Address;
use crate::model::Engine;

const TEST_WORDS: [&str; 3] = ["test", "tests", "testing"];

/// A URL such as `postgres://localhost/app_test`, taken apart. Its credentials and its query play no part in a rule.
pub struct DatabaseUrl {
    pub engine: Engine,
    /// `host:port`, with the engine's usual port where the URL has none.
    pub server: String,
    pub database: String,
}

#[derive(Clone)]
pub struct DatabaseRule {
    pub engine: Engine,
    pub address: Address,
    /// The databases, as they were written.
    pattern: String,
    matcher: GlobMatcher,
    pub rule: Rule,
}

pub fn is_url(entry: &[u8]) -> bool {
    memchr::memmem::find(entry, b"://").is_some()
}

/// A URL as reports show it: with no credentials, and of its query only what names the server.
pub fn without_secrets(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return url.to_owned() };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let kept: Vec<_> = query.split('&').filter(|pair| pair.starts_with("host=") || pair.starts_with("port=")).collect();
    let separator = if kept.is_empty() { "" } else { "?" };
    format!("{scheme}://{}{separator}{}", rest.rsplit('@').next().unwrap_or_default(), kept.join("&"))
}

/// Whether a name has the word `test`, `tests` or `testing`. A word ends at anything but a letter, and where a capital
/// follows a small letter.
pub fn has_test_word(name: &str) -> bool {
    let letters: Vec<char> = name.chars().collect();
    let is_same_word = |one: &char, next: &char| {
        one.is_alphabetic() && next.is_alphabetic() && !(one.is_lowercase() && next.is_uppercase())
    };
    letters.chunk_by(is_same_word).any(|word| TEST_WORDS.contains(&&*String::from_iter(word).to_lowercase()))
}

/// Whether a database's name marks it as a test's. MongoDB's `test` is where a client lands that names none.
pub fn is_test_database(engine: Engine, name: &str) -> bool {
    has_test_word(name) && (engine, name) != (Engine::Mongo, "test")
}

impl DatabaseUrl {
    /// An error never quotes the URL, which may hold a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) =
            url.trim().split_once("://").ok_or("a database's URL needs a scheme, such as postgres://")?;
        let scheme = scheme.to_lowercase();
        if matches!(&*scheme, "rediss" | "valkeys" | "mongodb+srv") {
            return Err(format!("{scheme}:// means TLS, through which testfence can't tell one database from another"));
        }
        // SQLAlchemy puts its driver after a plus sign.
        let scheme = scheme.split('+').next().unwrap_or_default();
        let engine = Engine::find(|facts| facts.schemes.contains(&scheme)).ok_or(
            "only a postgres://, mysql://, mongodb:// or redis:// URL can be a rule; for anything else, write host:port",
        )?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let after_login = rest.rsplit('@').next().unwrap_or_default();
        let (host, database) = after_login.split_once('/').unwrap_or((after_login, ""));
        if host.contains(',') {
            return Err("the URL has several hosts; give each its own entry".into());
        }
        let option = |name: &str| query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let (host, port) = match host.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => (host, port.to_owned()),
            _ => (host, option("port").map_or(engine.facts().port.to_string(), str::to_owned)),
        };
        let host = percent_decode_str(option("host").unwrap_or(host)).decode_utf8_lossy();
        // With no host, or with a socket's path, a client goes to this machine.
        let host = if host.is_empty() || host.starts_with('/') { "localhost" } else { &host };
        let server = format!("{host}:{port}");
        if Address::parse(&server).is_err() {
            return Err("the URL's host or port is wrong; write any `?`, `/` or `@` in its password as %XX".into());
        }
        let database = percent_decode_str(database.trim_end_matches('/')).decode_utf8_lossy().into_owned();
        if database.is_empty() {
            let example = if engine == Engine::Redis { "15" } else { "app_test" };
            return Err(format!("the URL names no database; write it as {scheme}://{server}/{example}"));
        }
        if engine == Engine::Redis && database.contains(char::is_alphabetic) {
            return Err(format!("Redis's databases are numbers; write it as {scheme}://{server}/15"));
        }
        Ok(Self { engine, server, database })
    }

    pub fn address(&self) -> Address {
        // `localhost` needs no look-up, and a container's hosts file may lack it.
        let server =
            self.server.strip_prefix("localhost:").map_or(self.server.clone(), |port| format!("127.0.0.1:{port}"));
        Address::parse(&server).expect("`parse` has checked the address")
    }
}

/// The URL by which a rule would name a database on the server at this address.
pub fn url_of(engine: Engine, address: SocketAddr, host: Option<&str>, database: &str) -> String {
    let host = match (super::address::normal(address.ip()), host) {
        (ip, _) if ip == std::net::Ipv4Addr::LOCALHOST => "localhost".to_owned(),
        (_, Some(host)) => host.to_owned(),
        (ip, None) if ip.is_ipv6() => format!("[{ip}]"),
        (ip, None) => ip.to_string(),
    };
    let port = if address.port() == engine.facts().port { String::new() } else { format!(":{}", address.port()) };
    format!("{}://{host}{port}/{database}", engine.facts().schemes[0])
}

impl DatabaseRule {
    pub fn new(url: &str, rule: Rule) -> Result<Self, String> {
        let url = DatabaseUrl::parse(url)?;
        // Some servers ignore the case of a name, and a live database must stay live on those.
        let glob = GlobBuilder::new(&url.database).case_insensitive(rule.is_live()).build();
        let matcher = glob.map_err(|error| error.to_string())?.compile_matcher();
        Ok(Self { engine: url.engine, address: url.address(), pattern: url.database, matcher, rule })
    }

    pub fn is_glob(&self) -> bool {
        self.pattern.contains(['*', '?', '[', '{'])
    }

    /// How well the rule fits a database, if it does. A whole name beats a glob, and a longer glob beats a shorter.
    pub fn fit(&self, database: &str) -> Option<impl Ord + use<>> {
        let letters = self.pattern.chars().filter(|&letter| letter != '*').count();
        self.matcher.is_match(database).then(|| (!self.is_glob(), letters, self.rule.rank()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_test_database_has_the_word_and_not_just_the_letters() {
        for name in
            ["test", "app_test", "test_app_gw0", "app_test-3", "app_test2", "App.Tests", "shopTesting", "TEST_X"]
        {
            assert!(is_test_database(Engine::Postgres, name), "{name}");
        }
        for name in ["latest", "contest_dev", "testimonials", "attestation", "testdb", "étest", "shop_dev", ""] {
            assert!(!is_test_database(Engine::Postgres, name), "{name}");
        }
        assert!(!is_test_database(Engine::Mongo, "test") && is_test_database(Engine::Mongo, "shop_test"));
    }

    #[test]
    fn a_url_is_read_as_users_paste_it() {
        let cases = [
            ("postgres://localhost/app_test", "localhost:5432", "app_test"),
            (" PostgreSQL+psycopg://ada:p@ss/w@db:6543/a%20b?sslmode=disable ", "db:6543", "a b"),
            ("postgres:///ci?host=/var/run/postgresql&port=5433", "localhost:5433", "ci"),
            ("postgres://%2Ftmp/ci", "localhost:5432", "ci"),
            ("mysql://127.0.0.1:3307/ci_*", "127.0.0.1:3307", "ci_*"),
            ("mongodb://[::1]/shop/", "[::1]:27017", "shop"),
            ("redis://:secret@localhost/15", "localhost:6379", "15"),
        ];
        for (url, server, database) in cases {
            let url = DatabaseUrl::parse(url).unwrap();
            assert_eq!((&*url.server, &*url.database), (server, database));
        }
    }
}
