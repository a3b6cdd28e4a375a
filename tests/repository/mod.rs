//! What the repository ships and says: its manual, its packages and the layout of its source.

mod action;
mod docs;
mod layers;
mod packaging;
mod vm;
