//! The settings that only a wrapped command can have: isolation, tiers, the Redis gate and ceilings.

use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use toml::Spanned;

use super::file::{Scalar, Variables};
use super::load::Files;
use super::options::Switch;
use super::{Entry, Origin, Source};
use crate::error::{Error, Result};
use crate::text;

#[derive(clap::Args, Clone, Default)]
#[group(id = "isolation")]
#[command(next_help_heading = "Isolation and ceilings")]
pub struct RunOptions {
    /// Run in a throwaway home and a cleaned environment
    #[arg(long, switch())]
    isolate: Option<bool>,
    /// Leave the throwaway home there afterwards
    #[arg(long, switch())]
    keep: Option<bool>,
    /// Remove the variables that look like secrets
    #[arg(long, switch())]
    drop_secrets: Option<bool>,
    /// Run under this tier of the policy file
    #[arg(long, value_name = "NAME", overrides_with = "all_tiers")]
    tier: Option<String>,
    /// Run under each tier in turn
    #[arg(long)]
    pub all_tiers: bool,
    /// End the whole process tree after this long, such as 90s or 30m
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// End the whole process tree once it holds this much, such as 4GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    max_memory: Option<u64>,
}

fn parse_duration(text: &str) -> std::result::Result<Duration, String> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let parsed = seconds.or_else(|| humantime::parse_duration(text).ok()).filter(|duration| !duration.is_zero());
    parsed.ok_or_else(|| format!("`{text}` is not a duration above zero, such as 90s, 30m or 1h30m"))
}

fn parse_size(text: &str) -> std::result::Result<u64, String> {
    let parsed = text.trim().parse().ok().map(|size: ByteSize| size.as_u64()).filter(|&bytes| bytes > 0);
    parsed.ok_or_else(|| format!("`{text}` is not a size above zero, such as 512MiB or 4GB"))
}

#[derive(Clone)]
pub struct Tier {
    pub name: String,
    pub variables: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Redis {
    pub url: Entry,
    pub scripts: bool,
}

#[derive(Clone, Default)]
pub struct RunSettings {
    pub isolate: bool,
    pub keep: bool,
    pub unset: Vec<Entry>,
    pub share: Vec<Entry>,
    pub drop_secrets: bool,
    /// The variables that `drop_secrets` leaves.
    pub kept_secrets: Vec<Entry>,
    /// In the file's order.
    pub tiers: Vec<Tier>,
    /// The tier that this run uses.
    pub tier: Option<Tier>,
    pub redis: Option<Redis>,
    pub timeout: Option<Duration>,
    pub max_memory: Option<u64>,
}

impl RunSettings {
    pub(super) fn of_files(files: &Files) -> Result<Self> {
        fn parse_limit<T>(
            value: Option<(&Arc<Source>, &Spanned<Scalar>)>,
            parse: fn(&str) -> std::result::Result<T, String>,
        ) -> Result<Option<T>> {
            let parsed = |(source, value): (&Arc<Source>, &Spanned<Scalar>)| {
                parse(&value.get_ref().0).map_err(|cause| source.error(value.span().start, cause))
            };
            value.map(parsed).transpose()
        }
        let redis = files.located(|file| &file.redis).map(|(source, redis)| Redis {
            url: Entry {
                text: redis.url.get_ref().into(),
                origin: Origin::File(source.clone(), redis.url.span().start),
            },
            scripts: redis.scripts,
        });
        Ok(Self {
            kept_secrets: files.entries(|file| &file.env.keep),
            unset: files.entries(|file| &file.isolate.unset),
            share: files.entries(|file| &file.isolate.share),
            tiers: tiers(files)?,
            redis,
            timeout: parse_limit(files.located(|file| &file.limits.timeout), parse_duration)?,
            max_memory: parse_limit(files.located(|file| &file.limits.max_memory), parse_size)?,
            ..Self::default()
        })
    }

    /// Overrides the file's settings with the flags, and checks that the result makes sense.
    pub fn apply(&mut self, options: &RunOptions) -> Result<()> {
        self.isolate = options.isolate.unwrap_or(self.isolate);
        self.drop_secrets = options.drop_secrets.unwrap_or(self.drop_secrets);
        self.keep = options.keep.unwrap_or(false);
        self.timeout = options.timeout.or(self.timeout);
        self.max_memory = options.max_memory.or(self.max_memory);
        if self.keep && !self.isolate {
            return Err(Error::own("--keep has no workspace to keep without --isolate"));
        }
        if self.tiers.is_empty() && (options.all_tiers || options.tier.is_some()) {
            return Err(Error::own("the policy has no tiers; add a [tier.NAME] table to testfence.toml"));
        }
        let Some(name) = &options.tier else { return Ok(()) };
        self.tier = self.tiers.iter().find(|tier| tier.name == *name).cloned();
        if self.tier.is_none() {
            let names: Vec<_> = self.tiers.iter().map(|tier| &*tier.name).collect();
            let hint = text::nearest(name, names.clone()).map(|near| format!("; did you mean `{near}`?"));
            return Err(Error::own(format!(
                "there is no tier `{name}`, only {}{}",
                names.join(", "),
                hint.unwrap_or_default()
            )));
        }
        Ok(())
    }
}

/// A tier replaces one of the same name in a file that its own extends.
fn tiers(files: &Files) -> Result<Vec<Tier>> {
    let mut tiers = Vec::<Tier>::new();
    for (source, file) in files.iter() {
        let mut written: Vec<_> = file.tier.iter().collect();
        written.sort_by_key(|(name, _)| name.span().start);
        for (name, tier) in written {
            tiers.retain(|earlier| earlier.name != *name.get_ref());
            tiers.push(Tier { name: name.get_ref().clone(), variables: checked_variables(&tier.env, source)? });
        }
    }
    Ok(tiers)
}

fn checked_variables(written: &Variables, source: &Source) -> Result<Vec<(String, String)>> {
    let checked = |(name, value): (&Spanned<String>, &Scalar)| {
        super::env_table::check_variable(name.get_ref(), &value.0)
            .map_err(|cause| source.error(name.span().start, cause))?;
        Ok((name.get_ref().clone(), value.0.clone()))
    };
    written.iter().map(checked).collect()
}
