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
    address INTEGER,                -- in the module's own addresses; inside the call for a caller
    is_part INTEGER NOT NULL DEFAULT 0  -- 1 in a `.part` piece: its function's call of it is no recursion
);

-- What the instruction of a Python location does. Each call on a line is a location of its own.
-- An index or a recording of rawprof 0.1.0 has no such rows.
CREATE TABLE python_locations (
    location_id INTEGER PRIMARY KEY REFERENCES locations,
    calls_native INTEGER NOT NULL   -- 1 for a call of native code; 0 for one of Python, or no call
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
    state INTEGER NOT NULL,         -- bits: 1 running, 2 holds the GIL, 4 not a snapshot,
                                    -- 8 waiting for a core, 16 because of a CPU quota
    stack_id INTEGER NOT NULL REFERENCES stacks,
    tag_set_id INTEGER NOT NULL     -- 0 without tags
);

-- This table and the next say what `samples` does, in a form that is quick to read. They are conv's
-- own, and no part of the interface. An index of rawprof 0.1.0 has neither. The blobs are unsigned
-- LEB128 numbers, in rowid order, and times in them are microseconds.
--
-- A sum is thread_id, stack_id, tag_set_id, state, a count of samples, their wall time and their CPU
-- time. Samples without CPU time have sums of their own. Sums are in order of first appearance, and
-- are numbered from 0. After each million of them, equal ones can follow.
CREATE TABLE sample_sums (
    samples INTEGER NOT NULL,       -- how many this row stands for
    sums BLOB NOT NULL
);

-- For each sample: the number of its sum, then how its time and its wall time differ from those of
-- the sample before it, zigzag-coded.
CREATE TABLE sample_times (times BLOB NOT NULL);

-- Without the sums, or without one of these, conv reads `samples`. So it sees every edit.
CREATE TRIGGER void_sums_on_insert AFTER INSERT ON samples
BEGIN DELETE FROM sample_sums; DELETE FROM sample_times; END;
CREATE TRIGGER void_sums_on_update AFTER UPDATE ON samples
BEGIN DELETE FROM sample_sums; DELETE FROM sample_times; END;
CREATE TRIGGER void_sums_on_delete AFTER DELETE ON samples
BEGIN DELETE FROM sample_sums; DELETE FROM sample_times; END;

-- asyncio's and Trio's tasks, and greenlets. An index of rawprof 0.1.0 has neither of these tables.
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY,
    thread_id INTEGER NOT NULL REFERENCES threads,
    name TEXT NOT NULL,             -- empty for the one that stands for a thread's brief tasks
    awaiter_id INTEGER REFERENCES tasks  -- the first that was seen awaiting it
);

-- Like `samples`, but a measure of its own. A wait is one row, however long it is.
CREATE TABLE task_samples (
    task_id INTEGER NOT NULL REFERENCES tasks,
    time_ns INTEGER NOT NULL,
    wall_ns INTEGER NOT NULL,
    state INTEGER NOT NULL,         -- also 32 suspended, 64 ready, 128 awaits tasks, 256 its last,
                                    -- 512 a long wait that an earlier piece of --follow began
    stack_id INTEGER NOT NULL REFERENCES stacks,  -- from the outermost awaiting task on
    tag_set_id INTEGER NOT NULL,
    awaiter_id INTEGER REFERENCES tasks,
    awaiter_stack_id INTEGER REFERENCES stacks    -- the part of the stack that is not its own
);

-- How much of a process was in RAM, from time_ns until its next row. In rowid order, each process's
-- times rise. An index of rawprof 0.1.0 has neither this table nor the next.
CREATE TABLE resident_sizes (
    process_id INTEGER NOT NULL REFERENCES processes,
    time_ns INTEGER NOT NULL,
    bytes INTEGER NOT NULL          -- 0 once it has ended, or is no longer recorded
);

-- Only with rec --memory: the sampled allocations. Each is alive from start_ns until just before
-- end_ns. Over any rows, sum(bytes) estimates the true bytes, and sum(1.0 * bytes * (bytes - size))
-- the variance of that estimate.
CREATE TABLE allocations (
    thread_id INTEGER NOT NULL REFERENCES threads,
    stack_id INTEGER NOT NULL REFERENCES stacks,
    tag_set_id INTEGER NOT NULL,
    allocator INTEGER NOT NULL,     -- 0 malloc or new, 1 CPython's, 2 an anonymous mapping
    size INTEGER NOT NULL,          -- the bytes that were asked for
    bytes INTEGER NOT NULL,         -- the bytes that it stands for
    allocated_ns INTEGER NOT NULL,  -- below 0 if that was before this file began
    start_ns INTEGER NOT NULL,      -- the same, unless birth is 1 or 2
    end_ns INTEGER,                 -- NULL if fate is 2
    birth INTEGER NOT NULL,         -- 0 allocated, 1 alive when a rotated file began,
                                    -- 2 left over from a larger mapping
    fate INTEGER NOT NULL           -- 0 freed, 1 alive when its process's code had finished,
                                    -- 2 alive when the file ended
);

-- A row for each thread of a single snapshot (rec --once), whether or not it waits.
CREATE TABLE waits (
    thread_id INTEGER PRIMARY KEY REFERENCES threads,
    cause TEXT,                     -- as docs/hangs.md lists; NULL if it is unknown, or runs
    object TEXT,                    -- the lock's address, the module, or the files and sockets
    has_timeout INTEGER NOT NULL,
    is_lasting INTEGER NOT NULL,    -- 1 if it was in the same wait when all threads had been seen
    holder_pid INTEGER,             -- whoever holds the lock, or is being joined; NULL if unknown
    holder_tid INTEGER
);

-- Only with rec --locals. In rowid order, each thread's rows are together and their heights rise.
CREATE TABLE variables (
    thread_id INTEGER NOT NULL REFERENCES threads,
    height INTEGER NOT NULL,        -- of its frame among the Python frames; 0 for the innermost
    name TEXT NOT NULL,
    value TEXT NOT NULL
);

-- The files that frames name. An index of rawprof 0.1.0 has neither this table nor the next.
CREATE TABLE source_files (
    id INTEGER PRIMARY KEY,
    file TEXT NOT NULL,             -- as in frames.file
    is_python INTEGER NOT NULL,     -- 0 if debug information names it
    path TEXT NOT NULL,             -- the same, or the absolute path that a relative name led to
    problem TEXT,                   -- why it has no lines, as docs/symbols.md lists; else NULL
    found_path TEXT,                -- where symb read it
    proof TEXT                      -- hexadecimal: binds its lines' numbers to the file's bytes
);

-- The lines of the sampled functions, as they are shown: UTF-8, with spaces for tabs.
CREATE TABLE source_lines (
    file_id INTEGER NOT NULL REFERENCES source_files,
    line INTEGER NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (file_id, line)
) WITHOUT ROWID;

-- The views. `samples` in them counts the snapshots of running threads.

-- A row for each stack that was sampled.
CREATE VIEW stack_times AS
SELECT stack_id, sum(state & 5 = 1) AS samples, sum(cpu_ns) AS cpu_ns, sum(wall_ns) AS wall_ns
FROM samples GROUP BY stack_id;

-- A row for each frame, inlined or not, of each stack that was sampled. `height` is 0 at the leaf.
CREATE VIEW stack_frames AS
WITH RECURSIVE walk (stack_id, node_id, steps, samples, cpu_ns, wall_ns) AS (
    SELECT stack_id, stack_id, 0, samples, cpu_ns, wall_ns FROM stack_times
    UNION ALL
    SELECT stack_id, parent_id, steps + 1, samples, cpu_ns, wall_ns
    FROM walk JOIN stacks ON stacks.id = node_id WHERE parent_id IS NOT NULL
)
SELECT stack_id, row_number() OVER outward - 1 AS height, function_id, file, line,
       lead(function_id) OVER outward AS caller_id, samples, cpu_ns, wall_ns
FROM walk JOIN stacks ON stacks.id = node_id JOIN frames USING (location_id)
WINDOW outward AS (PARTITION BY stack_id ORDER BY steps, depth DESC);

-- A recursive function counts once in each sample's total.
CREATE VIEW function_times AS
SELECT function_id, kind, name, file,
       sum(is_leaf * samples) AS self_samples, sum(samples) AS total_samples,
       sum(is_leaf * cpu_ns) AS self_cpu_ns, sum(cpu_ns) AS total_cpu_ns,
       sum(is_leaf * wall_ns) AS self_wall_ns, sum(wall_ns) AS total_wall_ns
FROM (SELECT function_id, min(height) = 0 AS is_leaf, samples, cpu_ns, wall_ns
      FROM stack_frames GROUP BY stack_id, function_id)
JOIN functions ON functions.id = function_id GROUP BY function_id;

CREATE VIEW line_times AS
SELECT function_id, kind, name, lines.file AS file, line,
       sum(is_leaf * samples) AS self_samples, sum(samples) AS total_samples,
       sum(is_leaf * cpu_ns) AS self_cpu_ns, sum(cpu_ns) AS total_cpu_ns,
       sum(is_leaf * wall_ns) AS self_wall_ns, sum(wall_ns) AS total_wall_ns
FROM (SELECT function_id, file, line, min(height) = 0 AS is_leaf, samples, cpu_ns, wall_ns
      FROM stack_frames WHERE line IS NOT NULL GROUP BY stack_id, function_id, file, line) AS lines
JOIN functions ON functions.id = function_id GROUP BY function_id, lines.file, line;

-- Direct calls. python_call_times looks past the native frames between two Python functions.
CREATE VIEW call_times AS
SELECT caller_id, caller.name AS caller, function_id AS callee_id, callee.name AS callee,
       sum(samples) AS samples, sum(cpu_ns) AS cpu_ns, sum(wall_ns) AS wall_ns
FROM (SELECT DISTINCT stack_id, caller_id, function_id, samples, cpu_ns, wall_ns FROM stack_frames)
JOIN functions AS caller ON caller.id = caller_id
JOIN functions AS callee ON callee.id = function_id GROUP BY caller_id, function_id;

CREATE VIEW python_call_times AS
SELECT caller_id, caller.name AS caller, function_id AS callee_id, callee.name AS callee,
       sum(samples) AS samples, sum(cpu_ns) AS cpu_ns, sum(wall_ns) AS wall_ns
FROM (SELECT DISTINCT stack_id, function_id, samples, cpu_ns, wall_ns,
             lead(function_id) OVER (PARTITION BY stack_id ORDER BY height) AS caller_id
      FROM stack_frames JOIN functions ON functions.id = function_id WHERE kind = 'python')
JOIN functions AS caller ON caller.id = caller_id
JOIN functions AS callee ON callee.id = function_id GROUP BY caller_id, function_id;

CREATE VIEW thread_times AS
SELECT thread_id, process_id, pid, tid, name, sum(state & 5 = 1) AS samples, sum(cpu_ns) AS cpu_ns,
       sum(wall_ns) AS wall_ns, sum((state & 2 = 2) * wall_ns) AS gil_ns
FROM samples JOIN threads ON threads.id = thread_id JOIN processes ON processes.id = process_id
GROUP BY thread_id;

CREATE VIEW process_times AS
SELECT process_id, processes.pid AS pid, command, count(*) AS threads, sum(samples) AS samples,
       sum(cpu_ns) AS cpu_ns, sum(wall_ns) AS wall_ns, sum(gil_ns) AS gil_ns
FROM thread_times JOIN processes ON processes.id = process_id GROUP BY process_id;

CREATE VIEW tag_times AS
SELECT key, value, sum(state & 5 = 1) AS samples, sum(cpu_ns) AS cpu_ns, sum(wall_ns) AS wall_ns
FROM samples JOIN tags USING (tag_set_id) GROUP BY key, value;

-- The sum of the living allocations, from time_ns until the next row.
CREATE VIEW heap_sizes AS
SELECT time_ns, sum(sum(change)) OVER (ORDER BY time_ns) AS bytes
FROM (SELECT start_ns AS time_ns, bytes AS change FROM allocations
      UNION ALL
      SELECT end_ns + (fate = 1), -bytes FROM allocations WHERE end_ns IS NOT NULL)
GROUP BY time_ns;

-- A row for each stack that allocated, with what conv's three modes of memory count.
CREATE VIEW stack_bytes AS
SELECT stack_id, count(*) AS samples,
       sum((start_ns <= peak_ns AND ifnull(peak_ns < end_ns + (fate = 1), 1)) * bytes) AS peak_bytes,
       sum((fate != 0) * bytes) AS leaked_bytes, sum((birth = 0) * bytes) AS allocated_bytes
FROM (SELECT time_ns AS peak_ns FROM heap_sizes ORDER BY bytes DESC, time_ns LIMIT 1)
CROSS JOIN allocations GROUP BY stack_id;

-- The same by the innermost Python line of each stack.
CREATE VIEW python_line_bytes AS
WITH RECURSIVE walk (node_id, samples, peak_bytes, leaked_bytes, allocated_bytes) AS (
    SELECT * FROM stack_bytes
    UNION ALL
    SELECT parent_id, samples, peak_bytes, leaked_bytes, allocated_bytes
    FROM walk JOIN stacks ON stacks.id = node_id
    JOIN frames ON frames.location_id = stacks.location_id AND depth = 0
    JOIN functions ON functions.id = function_id WHERE kind != 'python'
)
SELECT function_id, name, frames.file AS file, line, sum(samples) AS samples,
       sum(peak_bytes) AS peak_bytes, sum(leaked_bytes) AS leaked_bytes,
       sum(allocated_bytes) AS allocated_bytes
FROM walk JOIN stacks ON stacks.id = node_id JOIN frames USING (location_id)
JOIN functions ON functions.id = function_id WHERE kind = 'python' GROUP BY function_id, line;
