"""Element-wise ops whose results are bools or bits, which have no gradient."""

import numpy as np

from playground.ops.elementwise import as_given, binary, bits, integers, truths, unary

equal = binary("equal", np.equal, None, "x == y", as_given)
not_equal = binary("not_equal", np.not_equal, None, "x != y", as_given)
less = binary("less", np.less, None, "x < y", as_given)
less_equal = binary("less_equal", np.less_equal, None, "x <= y", as_given)
greater = binary("greater", np.greater, None, "x > y", as_given)
greater_equal = binary("greater_equal", np.greater_equal, None, "x >= y", as_given)

isfinite = unary("isfinite", np.isfinite, None, "Whether x is neither infinite nor NaN")
isinf = unary("isinf", np.isinf, None, "Whether x is infinite")
isnan = unary("isnan", np.isnan, None, "Whether x is NaN")
signbit = unary("signbit", np.signbit, None, "Whether the sign bit is set, as it is in -0.0")

logical_and = binary("logical_and", np.logical_and, None, "x and y", truths)
logical_or = binary("logical_or", np.logical_or, None, "x or y", truths)
logical_xor = binary("logical_xor", np.logical_xor, None, "x or y, but not both", truths)
logical_not = unary("logical_not", np.logical_not, None, "not x", truths)

bitwise_and = binary("bitwise_and", np.bitwise_and, None, "x & y", bits)
bitwise_or = binary("bitwise_or", np.bitwise_or, None, "x | y", bits)
bitwise_xor = binary("bitwise_xor", np.bitwise_xor, None, "x ^ y", bits)
bitwise_invert = unary("bitwise_invert", np.invert, None, "~x", bits)
bitwise_left_shift = binary("bitwise_left_shift", np.left_shift, None, "x << y", integers)
bitwise_right_shift = binary("bitwise_right_shift", np.right_shift, None, "x >> y", integers)
