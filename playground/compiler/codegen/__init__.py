"""From a flat module to the text that a device's compiler takes."""
