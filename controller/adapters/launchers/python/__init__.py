"""With this file, mypy tells the `sitecustomize` here from that of the adapters."""
