"""The work of scripts/versions."""
