"""The memory that generated code shares with Python.

A thread calls the code of `claims`: `run(int64 *launch, double *uniforms, int32 *report, void
*scratch)`. The threads of a run share the first two, and each has the others to itself. For each
chunk, that calls the kernel's entry point with three more int64s: the chunk's number, its first
position and its end. A position counts output elements in row-major order, across the whole batch.
"""

ENTRY = "run"
MOST_LANES = 32
CACHE_LINE = 64  # bytes

# Slots of `launch`.
LIMIT = 0  # work at or past this position is dropped: lowered by a failed read, and to 0 to stop
START = 1
END = 2
CHUNK = 3  # in elements
PARTS = 4  # one for each thread
PART_LENGTH = 5  # in chunks
CODE = 6  # the kernel's entry point
COUNTS = 7  # the first of the last slots, where each part counts the chunks claimed
STREAMS = 8  # 1 if the results are so large that they should be written past the caches
HISTORY = 9  # how many values each history has room for; they lie before `scratch`
# Then each input; then the output, or two slots for each gradient: see `Buffers`. An array is given
# as its object's `id`, since asking NumPy for an address takes longer than a small kernel does.
FIRST_INPUT = 10
DATA_FIELD = object.__basicsize__  # where NumPy's C interface has an array's address

# Offsets into `report`. A thread is given the first two, and fills in the rest when it gives up.
PART = 0
TURN = 1  # how many more chunks it may run before it returns; negative for no limit
SITE = 2  # which access failed or which loop was stopped, from 1; 0 if neither happened
POSITION = 4  # an int64: that of the first lane
FAILED_LANES = 6
INDICES = FAILED_LANES + MOST_LANES  # that many places for each index of the access
