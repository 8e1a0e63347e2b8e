"""Kernel text to a checked, typed tree, and what that tree means."""
