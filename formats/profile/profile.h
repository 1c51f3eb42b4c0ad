/*
 * The selected samples of any number of recordings: what every output format is written from.
 *
 * Equal things are stored once and named by an id, which is how recordings merge. Id 0 of each kind
 * is the zeroed one, and stands for "none". All text is printable UTF-8. Running out of memory
 * makes additions yield id 0, and shows in profile_error, so one check at the end is enough.
 */
#pragma once

#include "formats/base/interner.h"
#include "formats/index/reader.h"
#include "formats/profile/activity.h"
#include "formats/profile/heap.h"
#include "formats/profile/resident.h"
#include "formats/profile/timeline.h"
#include "formats/profile/tree.h"

/* Which time counts, or which bytes. */
enum profile_mode {
    MODE_CPU,
    MODE_WALL,
    MODE_GIL,  /* The wall time of the samples that hold the GIL. */
    MODE_TASK, /* That of tasks and greenlets, running or waiting, in place of threads'. */
    MODE_PEAK, /* These three follow enum heap_measure. */
    MODE_LEAKS,
    MODE_ALLOCATED,
};

/* In such a mode, what is called a time here and in the writers is a number of bytes. */
static inline bool mode_counts_bytes(enum profile_mode mode)
{
    return mode >= MODE_PEAK;
}

/* Of a mode that counts bytes. */
static inline enum heap_measure mode_measure(enum profile_mode mode)
{
    return (enum heap_measure)(mode - MODE_PEAK);
}

/* These records are compared as bytes, so they have no padding. Text is ids of strings. */

struct profile_module {
    uint64_t start_address;
    uint64_t end_address;
    uint64_t file_offset;
    uint32_t path;
    uint32_t build_id;
};

struct profile_function {
    uint32_t kind; /* enum function_kind. The frames of threads and processes are markers. */
    uint32_t name;
    uint32_t system_name;
    uint32_t file;
    uint32_t first_line;
    uint32_t module;
};

struct profile_frame {
    uint64_t address; /* In the module's own addresses. */
    uint32_t function;
    uint32_t file;
    uint32_t line;
    uint32_t is_inlined; /* Into the frame before it on the stack. */
};

struct profile_process {
    uint32_t host;
    uint32_t pid;
    uint32_t command;
    uint32_t python_version;
};

struct profile_thread {
    uint32_t process;
    uint32_t tid;
    uint32_t name; /* The latest. It is no part of the thread's identity. */
    uint32_t lane; /* From 1 if it is no thread, but a track for tasks of that one. */
};

/* What keeps samples with the same stack apart. Only what the output shows is filled in. */
struct profile_origin {
    uint32_t is_base; /* From the earlier side of a comparison. */
    uint32_t host;
    uint32_t pid;
    uint32_t tid;
    uint32_t thread_name;
    uint32_t tag_set; /* A node of `tag_sets`. */
    struct activity activity;
};

struct profile_tag {
    uint32_t key;
    uint32_t value;
};

struct cost {
    uint64_t snapshots; /* Really taken, of running threads. */
    uint64_t cpu_ns;
    uint64_t wall_ns;
    double variance; /* Of wall_ns, where that is bytes. */
};

static inline struct cost cost_of_block(const struct heap_block *block)
{
    return (struct cost){.snapshots = 1, .wall_ns = block->bytes, .variance = heap_variance(block)};
}

enum provenance {
    PROVENANCE_RUNTIME, /* The standard library, the interpreter, the system; and markers. */
    PROVENANCE_PACKAGE, /* Installed beside them. */
    PROVENANCE_OWN,
};

/* What is known of a function beyond its identity. */
struct function_note {
    uint8_t provenance;
    bool is_import;   /* A marker `import NAME`, which stands for importlib's frames. */
    bool is_dispatch; /* The interpreter's handling of objects and calls, which is Python time. */
    uint32_t module;  /* Text: its dotted Python name, or a native library's. 0 for markers. */
    uint32_t package; /* Text: the first part of that. */
};

/* What a single snapshot found a thread waiting for. */
struct thread_wait {
    bool is_inspected; /* The thread is in a single snapshot. */
    bool is_known;
    bool has_timeout;
    bool is_lasting; /* It was in the same wait when all threads had been seen. */
    enum wait_cause cause;
    enum wait_kind kind; /* What its stack alone suggests. */
    uint32_t object;     /* Text. */
    uint32_t holder_pid;
    uint32_t holder_tid;
};

/* Either a Python frame, or a variable of the frame that was listed last. */
struct profile_variable {
    uint32_t frame;
    uint32_t name;
    uint32_t value;
};

/* The last that was seen of a thread. */
struct sighting {
    uint32_t stack; /* TREE_ROOT if it was never seen. */
    uint32_t state; /* Bits of enum sample_state. */
    int64_t time_ns;
    struct thread_wait wait;
    uint32_t first_variable; /* In `variables`, innermost frame first. */
    uint32_t variable_count;
};

/* A task that was there at the end of the selected time. */
struct task_sighting {
    uint32_t process;
    uint32_t name;
    uint32_t awaiter; /* Its position among the sightings, plus 1; or 0. */
    uint32_t stack;   /* On top of the awaiter's. */
    uint32_t state;
};

struct profile {
    enum profile_mode mode;
    bool has_base;
    bool is_snapshot; /* Every recording is a single snapshot, and the sightings are filled. */
    size_t recording_count; /* This and the next four leave out the base. */
    uint32_t command;       /* Of the first recording. */
    int64_t start_unix_ns;  /* What other times count from. */
    int64_t from_ns;        /* The span that was selected. */
    int64_t until_ns;
    uint64_t period_ns;            /* The shortest of the recordings'. */
    uint64_t longest_period_ns[2]; /* By is_base. */
    uint32_t main_module;
    uint32_t truncation_frame; /* The marker for frames that a writer has to leave out. */

    struct interner strings;
    struct interner modules;
    struct interner functions;
    VECTOR(struct function_note) notes; /* By function. Later ones have a zeroed note. */
    struct interner frames;
    VECTOR(bool) is_focused; /* By frame: it matches --focus. Empty without that. */
    struct interner processes;
    struct interner threads; /* Without their names. */
    id_vector thread_names;
    struct interner origins;
    struct interner tags;
    struct tree stacks;   /* Of frames, outermost first. */
    struct tree tag_sets; /* Of tags. */

    /* Each distinct stack and origin from 1 on: a child of the stack's id, whose item is the
     * origin. */
    struct tree totals;
    VECTOR(struct cost) costs; /* By total. */
    struct cost sum;
    struct cost base_sum;

    struct map source; /* See source.h. */

    /* Filled only for the formats that need them. */
    struct timeline timeline;
    struct timeline task_timeline; /* Beside that of threads. Without idle time, and not summed. */
    VECTOR(struct task_sighting) task_sightings;
    VECTOR(struct profile_variable) variables;
    VECTOR(struct sighting) sightings; /* By thread. Later threads were never seen. */
    struct resident resident;
    struct heap heaps[2]; /* By is_base. */

    bool failed;
};

/* Call profile_deinit even if this fails. */
MUST_USE struct error *profile_init(struct profile *profile, enum profile_mode mode);
void profile_deinit(struct profile *profile);
#define AUTO_PROFILE CLEANUP(profile_deinit)

MUST_USE struct error *profile_error(const struct profile *profile);

/* The id of a record in one of the profile's interners. */
uint32_t profile_intern(struct profile *profile, struct interner *table, const void *record,
                        size_t size);
#define profile_add(profile, table, record) \
    profile_intern(profile, &(profile)->table, record, sizeof(*(record)))

uint32_t profile_add_text(struct profile *profile, const char *text);

/* Adds the thread, or renames it. */
uint32_t profile_add_thread(struct profile *profile, struct profile_thread thread);

/* The frame of a function that is only a name. */
uint32_t profile_add_marker(struct profile *profile, const char *name);

/* A function is own code if any recording says so. */
void profile_add_note(struct profile *profile, uint32_t function, struct function_note note);

struct charge {
    uint32_t stack;
    uint32_t origin;
    struct cost cost;
};

/* Many at once, so that their cache misses overlap. Fails if the time no longer fits in 63 bits. */
MUST_USE struct error *profile_add_charges(struct profile *profile, const struct charge *charges,
                                           size_t count, bool is_base);

/* Borrowed until text is next added. */
static inline const char *profile_text(const struct profile *profile, uint32_t id)
{
    return interner_get(&profile->strings, id);
}

struct profile_module profile_module(const struct profile *profile, uint32_t id);
struct profile_function profile_function(const struct profile *profile, uint32_t id);
struct profile_frame profile_frame(const struct profile *profile, uint32_t id);
struct profile_process profile_process(const struct profile *profile, uint32_t id);
struct profile_thread profile_thread(const struct profile *profile, uint32_t id);
struct profile_origin profile_origin(const struct profile *profile, uint32_t id);
struct profile_tag profile_tag(const struct profile *profile, uint32_t id);

/* Of the frame's function. */
struct function_note profile_note(const struct profile *profile, uint32_t frame);

/*
 * Names a stack that has no own code: its outermost installed package, else the package of its
 * innermost Python frame, else of its outermost native one. Text; 0 if it has only markers.
 */
uint32_t profile_stack_package(const struct profile *profile, uint32_t stack);

struct profile_total {
    uint32_t stack;
    struct profile_origin origin;
    const struct cost *cost;
};

static inline size_t profile_total_count(const struct profile *profile)
{
    return profile->costs.count - 1;
}

/* `position` counts from 0, in order of first appearance. */
struct profile_total profile_total(const struct profile *profile, size_t position);

/* The time that the mode counts. */
static inline uint64_t profile_time(const struct profile *profile, const struct cost *cost)
{
    return profile->mode == MODE_CPU ? cost->cpu_ns : cost->wall_ns;
}

/* Whether the mode counts a total's activity. Idle time never counts. */
bool profile_total_counts(const struct profile *profile, struct profile_total total);

/* The mode's time, if it counts. */
uint64_t profile_total_time(const struct profile *profile, struct profile_total total);

/* That of a running total, and the wall time of one that waits. */
uint64_t profile_total_span(const struct profile *profile, struct profile_total total);

/* How many samples that span rests on. A wait is stored whole, and counts one for each period. */
uint64_t profile_total_samples(const struct profile *profile, struct profile_total total);

/* The totals, without the base. */
struct profile_sums {
    uint64_t time_ns; /* That the mode counts. */
    uint64_t samples;
    uint64_t running_ns;
    uint64_t running_samples;
    uint64_t span_ns[ACTIVITY_COUNT];
    uint64_t samples_of[ACTIVITY_COUNT];
};

struct profile_sums profile_sum_up(const struct profile *profile);
