"""Compares published test suites' results with and without testfence. See docs/corpus.md."""
