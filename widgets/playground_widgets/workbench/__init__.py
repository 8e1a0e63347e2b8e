"""The Workbench. An edit is a `Request`, the `Evaluator` answers it, and `Display` shows that."""
