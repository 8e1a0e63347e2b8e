"""Times CUDA C on the CPU beside the same kernels in OpenCL on PoCL."""
