//! Isolation, cleanup, the `[env]` contract, tiers, the Redis key gate and ceilings.

mod ceilings;
pub mod cleanup;
mod env_contract;
mod homes;
mod redis_gate;
mod tiers;
