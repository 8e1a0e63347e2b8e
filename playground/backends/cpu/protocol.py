"""The memory that generated code shares with Python.

The entry point is `void run(int64 *launch, double *uniforms, int32 *report, void *scratch)`. The
threads of a run share the first two, and each has the others to itself. A position counts output
elements in row-major order, across the whole batch.
"""

ENTRY = "run"
MOST_LANES = 32

# Slots of `launch`.
NEXT = 0  # the number of the first chunk that no thread has claimed
LIMIT = 1  # work at or past this position is dropped: lowered by a failed read, and to 0 to stop
START = 2
END = 3
CHUNK = 4
# Then each input; then the output, or two slots for each gradient: see `Buffers`. An array is given
# as its object's `id`, since asking NumPy for an address takes longer than a small kernel does.
FIRST_INPUT = 5
DATA_FIELD = object.__basicsize__  # where NumPy's C interface has an array's address

# Offsets into `report`, which a thread fills in when it gives up.
SITE = 0  # which access failed or which loop was stopped, from 1; 0 if neither happened
POSITION = 2  # an int64: that of the first lane
FAILED_LANES = 4
INDICES = FAILED_LANES + MOST_LANES  # that many places for each index of the access
