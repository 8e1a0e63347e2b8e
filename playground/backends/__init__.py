"""Tree to a callable over raw arrays."""
