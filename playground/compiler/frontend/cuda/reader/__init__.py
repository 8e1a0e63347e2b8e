"""Runs in the process that holds libclang, and imports only `syntax` and the standard library."""
