"""Finds what `ir/races.py` defines, in compiled code, with shadow memory and barrier epochs.

Each cell of a watched memory has a few *records* of past accesses: when, where in the text, and by
which thread. An access is compared with them and then recorded. The code holds whether a warp's
lanes run one by one or in lockstep: after a store it looks at whose record stayed. It needs the
blocks to run one after another, in order.

`sites` says what needs a check, `ordering` keeps the time, `checks` writes the code, and `shadow`
makes the tables for a launch and reads the verdict from them.
"""
