-- The tables of an index (run.symraw). docs/index.md describes them and the views over them.
--
-- Ids start at 1 and have no gaps. Times are nanoseconds since recording.start_unix_ns. Addresses
-- are unsigned 64-bit numbers stored in SQLite's signed integers. Text that comes from the profiled
-- system is stored as recorded, and need not be valid UTF-8.

PRAGMA application_id = 0x52505246; -- "RPRF"
PRAGMA user_version = 1;

-- One row.
CREATE TABLE recording (
    id TEXT NOT NULL,               -- the raw file's recording id, in hexadecimal
    raw_bytes INTEGER NOT NULL,     -- the length of the raw file that was read
    finished INTEGER NOT NULL,      -- 1 if the recorder closed the file
    start_unix_ns INTEGER NOT NULL,
    duration_ns INTEGER NOT NULL,
    period_ns INTEGER NOT NULL,
    capture TEXT NOT NULL,
    os TEXT NOT NULL,
    architecture TEXT NOT NULL,
    host TEXT NOT NULL,
    command TEXT NOT NULL,
    recorder_version TEXT NOT NULL
);

-- The recorder's closing counters.
CREATE TABLE counters (name TEXT NOT NULL, value INTEGER NOT NULL);

-- What was wrong with the raw file, so that readers of the index can say so too.
CREATE TABLE warnings (message TEXT NOT NULL);

CREATE TABLE processes (
    id INTEGER PRIMARY KEY,
    pid INTEGER NOT NULL,
    parent_pid INTEGER NOT NULL,
    command TEXT NOT NULL,
    python_version TEXT             -- NULL without Python
);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    process_id INTEGER NOT NULL REFERENCES processes,
    tid INTEGER NOT NULL,
    name TEXT NOT NULL
);

-- One row for each distinct file, whichever processes mapped it, and wherever.
CREATE TABLE modules (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,             -- elf, pe, vdso, jit or kernel
    path TEXT NOT NULL,
    build_id TEXT,                  -- hexadecimal; NULL if it has none
    is_interpreter INTEGER NOT NULL,
    is_executable INTEGER NOT NULL,
    start_address INTEGER NOT NULL, -- the span of its code, in the module's own addresses
    end_address INTEGER NOT NULL,
    file_offset INTEGER NOT NULL    -- of start_address
);

CREATE TABLE functions (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,             -- python, native, jit, kernel, marker, or unnamed
    name TEXT NOT NULL,             -- for display; `module+0xOFFSET` if unnamed
    system_name TEXT,               -- the symbol as the binary spells it, where that differs
    file TEXT,
    first_line INTEGER,
    module_id INTEGER REFERENCES modules  -- NULL for Python functions and markers
);

-- A place in the code: a native address, a line of a Python function, or a marker.
CREATE TABLE locations (
    id INTEGER PRIMARY KEY,
    module_id INTEGER REFERENCES modules,
    address INTEGER                 -- in the module's own addresses; inside the call for a caller
);

-- Every location has the row of depth 0. Greater depths are the functions inlined there.
CREATE TABLE frames (
    location_id INTEGER NOT NULL REFERENCES locations,
    depth INTEGER NOT NULL,
    function_id INTEGER NOT NULL REFERENCES functions,
    file TEXT,                      -- the file that `line` is in
    line INTEGER,
    PRIMARY KEY (location_id, depth)
) WITHOUT ROWID;

-- A tree: each row is the stack of its parent with one more location called. parent_id < id.
CREATE TABLE stacks (
    id INTEGER PRIMARY KEY,
    parent_id INTEGER REFERENCES stacks,  -- NULL at the root
    location_id INTEGER NOT NULL REFERENCES locations
);

-- The rows that share a tag_set_id are all the tags of a sample, those of the run included.
CREATE TABLE tags (
    tag_set_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (tag_set_id, key)
) WITHOUT ROWID;

-- A sample stands for the wall_ns that end at time_ns. In rowid order, each thread's times rise.
CREATE TABLE samples (
    thread_id INTEGER NOT NULL REFERENCES threads,
    time_ns INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    cpu_ns INTEGER NOT NULL,
    state INTEGER NOT NULL,         -- bits: 1 running, 2 holds the GIL, 4 not a snapshot
    stack_id INTEGER NOT NULL REFERENCES stacks,
    tag_set_id INTEGER NOT NULL     -- 0 without tags
);
