"""`function`: recording what a Python function does as a graph, and running that instead."""
