"""How things are computed: where, in what order, and in which lanes."""
