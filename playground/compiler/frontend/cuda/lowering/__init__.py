"""From a kernel's syntax tree to its IR. Calls are inlined, and structs split into scalars."""
