"""The intermediate representations. No node is defined elsewhere."""
