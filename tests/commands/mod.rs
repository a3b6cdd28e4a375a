//! The command line, the policy file, and each command but `run`.

mod bad_input;
mod completions_man_and_schema;
mod configuration;
mod explain_policy_and_doctor;
mod extends;
mod github_env;
mod init;
mod personal_policy;
mod start_and_stop;
