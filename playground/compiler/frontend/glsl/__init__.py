"""TensorFlow.js's dialect of GLSL: the preprocessor, the parser and semantic analysis."""
