"""IR to IR. Each pass keeps the meaning that the interpreter gives."""
