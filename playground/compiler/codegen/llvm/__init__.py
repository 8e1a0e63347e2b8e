"""LLVM IR, with one output element in each lane of a vector."""
