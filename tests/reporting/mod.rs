//! Report formats, baselines and the merging of shards.
