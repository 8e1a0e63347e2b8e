"""CUDA C with pragmas, as a `Kernel`. A call, and each of its gradients, is a list of launches."""
