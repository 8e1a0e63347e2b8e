"""From a kernel's syntax tree to its IR. Every call is inlined, and every struct split into scalars."""
