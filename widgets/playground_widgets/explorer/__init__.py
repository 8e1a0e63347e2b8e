"""The OpExplorer: an op's value, gradients, Jacobians and graph, beside its editable rules."""
