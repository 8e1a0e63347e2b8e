"""A grid kernel to LLVM IR. A vector holds a warp's threads, or a row of them: a gang."""
