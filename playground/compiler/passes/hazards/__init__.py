"""Finds what `ir/races.py` defines, in compiled code, with shadow memory and barrier epochs.

Each cell of a watched memory has a few *records* of past accesses: when, where in the text, and by
which thread. An access is compared with them and then recorded. The code holds whether a warp's
lanes run one by one or in lockstep: after a store it looks at whose record stayed.

`sites` says what needs a check, and `ordering` keeps the time. `checks` writes exact code, for
blocks that run in order. `screening` writes code that is quicker to compile and to run, and that
clears most kernels. `shadow` makes the tables for a launch, and reads the verdict.
"""
