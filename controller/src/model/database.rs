//! Database servers, and what a client can ask of one.

use std::net::SocketAddr;

use super::Target;

/// A report's `database` for a command that acts on the whole server.
pub const EVERY_DATABASE: &str = "*";

/// A kind of database server, by its wire protocol. MariaDB speaks MySQL's, and Valkey speaks Redis's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Engine {
    Postgres,
    Mysql,
    Mongo,
    Redis,
}

/// All that is known of one engine.
pub struct EngineFacts {
    pub engine: Engine,
    pub name: &'static str,
    /// The schemes of its URLs. Messages use the first.
    pub schemes: &'static [&'static str],
    pub port: u16,
    /// The names of its servers' programs.
    pub programs: &'static [&'static str],
    /// The server's own databases, which a client may open and read in order to manage the others.
    pub maintenance: &'static [&'static str],
}

pub const ENGINES: [EngineFacts; 4] = [
    EngineFacts {
        engine: Engine::Postgres,
        name: "Postgres",
        schemes: &["postgres", "postgresql", "postgis", "pgsql"],
        port: 5432,
        programs: &["postgres", "postmaster", "pgbouncer"],
        maintenance: &["postgres", "template1"],
    },
    EngineFacts {
        engine: Engine::Mysql,
        name: "MySQL",
        schemes: &["mysql", "mysql2", "mariadb", "trilogy"],
        port: 3306,
        programs: &["mysqld", "mariadbd"],
        maintenance: &["information_schema", "mysql", "performance_schema", "sys"],
    },
    EngineFacts {
        engine: Engine::Mongo,
        name: "MongoDB",
        schemes: &["mongodb"],
        port: 27017,
        programs: &["mongod", "mongos"],
        maintenance: &["admin", "config", "local"],
    },
    EngineFacts {
        engine: Engine::Redis,
        name: "Redis",
        schemes: &["redis", "valkey"],
        port: 6379,
        programs: &["redis-server", "valkey-server"],
        maintenance: &[],
    },
];

impl Engine {
    pub fn facts(self) -> &'static EngineFacts {
        &ENGINES[self as usize]
    }

    pub fn find(is_match: impl Fn(&EngineFacts) -> bool) -> Option<Self> {
        ENGINES.iter().find(|facts| is_match(facts)).map(|facts| facts.engine)
    }
}

/// A server on which some databases are allowed and others are live, so that a gate must stand in front of it.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct GatedServer {
    pub engine: Engine,
    /// The address or the socket that the client asked for.
    pub endpoint: Target,
    /// The address by which a URL names the server. For a Unix socket, that is the same server's port on loopback.
    pub address: SocketAddr,
    /// The name that the client looked up.
    pub host: Option<String>,
    /// The variable whose URL names the server, if that is what makes it live.
    pub named_by: Option<String>,
    /// The positions of the policy's URLs that are about this server.
    pub rules: Vec<usize>,
    pub unlisted: Unlisted,
    /// The positions of the `[[test]]` tables of the test that connected. They hold for as long as the connection lasts.
    pub exceptions: Vec<usize>,
}

/// What holds for the databases that no URL names.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Unlisted {
    Allowed,
    /// They are live, except those with the word `test` in their names.
    ByName,
    Live,
}

/// What a client's command would do on a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DatabaseUse {
    /// Connecting to this database, switching to it, or reading from it.
    Read(String),
    /// Creating, altering or dropping this database, or anything in it.
    Change(String),
    WholeServer,
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_engine_is_at_its_own_position_in_the_table() {
        assert!(super::ENGINES.iter().all(|facts| facts.engine.facts().engine == facts.engine));
    }
}
