"""From a kernel's text to launches on a device. It knows nothing of tensors."""
