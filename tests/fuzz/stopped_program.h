/*
 * Hostile memory for the readers of Python's objects. Random bytes would not get past the first
 * pointer, so this starts real programs, stops each once it stands still, and serves its memory
 * through a layer of damage. The input changes words that the readers have asked for.
 */
#pragma once

#include "formats/base/cursor.h"
#include "recorder/python/interpreter.h"

/* A step of the input that is at least this is no damage, and is left to the target. */
#define STOPPED_FIRST_OWN_STEP 224

struct undo {
    uint64_t *word;
    uint64_t value;
};

struct os_process {
    os_pid pid;
    struct located_python located;
    struct map pages;       /* Owned copies, or null where there is none. */
    struct map words;       /* Its keys are those that an undamaged run reads. */
    VECTOR(uint64_t) asked; /* The same, in order. */
    VECTOR(struct undo) undos;
    bool is_learning;
};

/* Runs the readers. Returns how much they found, which must not be 0 without damage. */
typedef size_t stopped_reader(struct os_process *process, struct cursor *input);

/*
 * Runs the readers on the program that the input chooses. The environment variable has a command
 * on each line. Each prints its version, whether it is free-threaded, and where _PyRuntime is.
 */
void stopped_fuzz(const char *variable, stopped_reader *run, const uint8_t *data, size_t size);

/* Does the damage that the input asks for, up to a step of the target's. Returns the last step. */
uint8_t stopped_damage(struct os_process *process, struct cursor *input);

static inline void require(bool holds)
{
    if (!holds)
        abort();
}
