/*
 * Reads an index, as schema/index.sql defines it. The file is not trusted: every id is checked
 * before it is handed out, and all text is made printable UTF-8 (see text_put_printable).
 *
 * Text is given as ids of `strings`, where 0 is "" and stands for NULL too. The tables are arrays
 * by id, whose row 0 is zeroed and stands for "none".
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/base/map.h"
#include "formats/index/function_kind.h"
#include "formats/index/source_problem.h"
#include "formats/index/time_limit.h"
#include "formats/raw/wait_cause.h"

#define INDEX_MAGIC "SQLite format 3"

struct index_recording {
    uint32_t id;
    uint32_t host;
    uint32_t command;
    uint64_t raw_bytes;
    int64_t start_unix_ns;
    int64_t duration_ns;
    int64_t period_ns; /* Above 0. */
};

struct index_process {
    uint32_t pid;
    uint32_t command;
    uint32_t python_version;
};

struct index_wait {
    bool is_there; /* The thread has a row in `waits`. */
    bool has_timeout;
    bool is_lasting;
    enum wait_cause cause;
    uint32_t object;
    uint32_t holder_pid;
    uint32_t holder_tid;
    uint32_t first_variable; /* In `variables`. */
    uint32_t variable_count;
};

struct index_variable {
    uint32_t height;
    uint32_t name;
    uint32_t value;
};

struct index_thread {
    uint32_t process;
    uint32_t tid;
    uint32_t name;
    struct index_wait wait;
};

struct index_task {
    uint32_t thread;
    uint32_t name;
    uint32_t awaiter; /* The first that was seen. */
};

struct index_module {
    uint32_t path;
    uint32_t build_id;
    bool is_interpreter;
    bool is_executable;
    uint64_t start_address;
    uint64_t end_address;
    uint64_t file_offset;
};

struct index_function {
    enum function_kind kind;
    uint32_t name;
    uint32_t system_name;
    uint32_t file;
    uint32_t first_line;
    uint32_t module;
};

struct index_frame {
    uint32_t function;
    uint32_t file;
    uint32_t line;
};

/* What the running instruction of a Python location does. */
enum index_instruction {
    INSTRUCTION_UNKNOWN, /* The recording does not say, or the location is not Python's. */
    INSTRUCTION_PYTHON,
    INSTRUCTION_NATIVE_CALL,
};

struct index_location {
    uint64_t address;
    uint32_t first_frame; /* In `frames`: the physical function, then those inlined into it. */
    uint32_t frame_count; /* At least 1. */
    bool is_part;         /* The compiler made a function of the rest of this one. */
    uint8_t instruction;  /* enum index_instruction */
};

struct index_stack {
    uint32_t parent; /* Below the stack's own id. */
    uint32_t location;
};

struct index_tag {
    uint32_t key;
    uint32_t value;
};

struct index_tag_set {
    uint32_t first_tag; /* In `tags`, ordered by key. */
    uint32_t tag_count;
};

struct index_source_file {
    uint32_t file;
    uint32_t path; /* Absolute, if rec could tell where a relative `file` led. */
    bool is_python;
    enum source_problem problem;
    uint32_t found_path;
    uint32_t proof;
    uint32_t first_line; /* In `source_line_numbers` and `source_line_texts`. */
    uint32_t line_count;
};

struct index_sample {
    uint32_t thread;
    uint32_t stack;
    uint32_t tag_set; /* A position in `tag_sets`. */
    uint32_t state;   /* Bits of enum sample_state. */
    int64_t time_ns;
    int64_t wall_ns;
    int64_t cpu_ns;
    uint32_t task; /* This and the next are 0 in the samples of threads. */
    uint32_t awaiter;
    uint64_t repeats; /* Of a sum: its samples beyond the first. Else 0. */
    size_t number;    /* Of a sum. */
};

struct index {
    struct sqlite3 *database;
    const char *name; /* Borrowed. For messages. */
    uint64_t file_size;
    struct interner strings;
    struct buffer text; /* Scratch. */
    struct index_recording recording;

    VECTOR(uint32_t) python_files; /* Filled by index_load_python_files. Some are repeated. */

    VECTOR(struct index_task) tasks; /* Filled by index_load_tasks. */

    /* Filled by index_load. */
    VECTOR(uint32_t) warnings;
    VECTOR(struct index_process) processes;
    VECTOR(struct index_thread) threads;
    bool is_snapshot; /* It has rows in `waits`. */
    VECTOR(struct index_variable) variables;
    VECTOR(struct index_module) modules;
    VECTOR(struct index_function) functions;
    VECTOR(struct index_location) locations;
    VECTOR(struct index_frame) frames;
    VECTOR(struct index_stack) stacks;
    VECTOR(struct index_tag) tags;
    VECTOR(struct index_tag_set) tag_sets;
    struct map tag_set_positions; /* By the id in the file. */
    VECTOR(struct index_source_file) source_files;
    VECTOR(uint32_t) source_line_numbers;
    VECTOR(uint32_t) source_line_texts;
};

/* Call it first of all. It keeps threads from queueing for a lock of SQLite's at each allocation.
 */
void index_readers_set_up(void);

/* Opens the file and reads `recording`. Call index_deinit even if this fails. */
MUST_USE struct error *index_init(struct index *index, const char *path, const char *name);
void index_deinit(struct index *index);
#define AUTO_INDEX CLEANUP(index_deinit)

/* Far quicker than index_load, and independent of it. A second call adds nothing. */
MUST_USE struct error *index_load_python_files(struct index *index);

/* Likewise: fills `source_files`, without their lines. */
MUST_USE struct error *index_load_source_files(struct index *index);

/* Reads every table but the samples. */
MUST_USE struct error *index_load(struct index *index);

typedef struct error *index_sample_visitor(void *context, const struct index_sample *sample);

/* After index_load: visits the samples in the file's order, and stops at the first error. */
MUST_USE struct error *index_visit_samples(struct index *index, index_sample_visitor *visit,
                                           void *context);

/* After index_load. An index of the first release has none. */
MUST_USE struct error *index_load_tasks(struct index *index);

/* After that: like index_visit_samples. Each has the thread of its task. */
MUST_USE struct error *index_visit_task_samples(struct index *index, index_sample_visitor *visit,
                                                void *context);

static inline const char *index_text(const struct index *index, uint32_t id)
{
    return interner_get(&index->strings, id);
}
