//! Isolation, cleanup, environment parity, tiers, the Redis key gate and ceilings.

mod ceilings;
mod cleanup;
mod homes;
mod parity;
mod redis_gate;
mod tiers;
