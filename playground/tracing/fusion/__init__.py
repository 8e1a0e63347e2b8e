"""Runs of element-wise ops become one kernel, which needs no arrays for the values in between.

Only values come from kernels. Gradients come from the ops' own rules, traced and fused in turn.
"""
