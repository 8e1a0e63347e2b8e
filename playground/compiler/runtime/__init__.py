"""Runs programs: threads, memory, launching and stopping."""
