"""Runs the end-to-end tests in virtual machines. `scripts/vm` starts this."""
