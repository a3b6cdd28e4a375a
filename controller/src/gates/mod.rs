//! Proxies that stand between the tests and a real server.

pub mod redis;
