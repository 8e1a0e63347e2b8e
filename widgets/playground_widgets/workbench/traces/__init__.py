"""The parts of a `Trace` of the front end's protocol."""
