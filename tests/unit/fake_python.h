/*
 * A process in a byte array, laid out as any row of the table says, for states that a real
 * interpreter shows too seldom to test. It stands in for the reading half of recorder/os.h.
 */
#pragma once

#include "recorder/python/layouts.h"
#include "recorder/python/python.h"

#define FAKE_BASE UINT64_C(0x7f0000000000)
#define FAKE_TID 4242

/* Its thread is "worker", has the tags route=/ and zone=a, and holds the GIL. */
struct os_process {
    const struct python_layout *layout;
    uint8_t *memory;
    size_t capacity;
    size_t used;
    uint64_t runtime;
    uint64_t thread_state;
    uint64_t kernel_tid; /* Where the C library keeps it. */
    uint64_t next_frame; /* On the data stack. */
    uint64_t next_cframe;
    uint64_t leaf;
    uint64_t code_type;
    uint64_t string_type;
    uint64_t bytes_type;
    uint64_t dict_type;
    uint32_t code_version;

    /* The reader's side. */
    struct buffer events;
    struct python *python;
    struct python_thread *thread;
    struct memory_view *view;
    struct read_plan plan;
    struct python_stack stack;
};

/* With room for about `frames` frames and as many code objects. Aborts when out of memory. */
struct os_process *fake_create(const struct layout_row *row, size_t frames);
void fake_destroy(struct os_process *process);

void fake_put(struct os_process *process, uint64_t address, int offset, uint64_t word);

uint64_t fake_code(struct os_process *process, const char *name);

/* As if the object were freed and another made in its place, and likewise its name. */
void fake_replace_code(struct os_process *process, uint64_t code, const char *name);

/* Pushes a frame at the bytecode's offset 8, and returns it. `enters` is for a call from C. */
uint64_t fake_call(struct os_process *process, uint64_t code, bool enters);

/* Starts the reader. False if it finds no Python. */
bool fake_attach(struct os_process *process);

/* One snapshot, into process->stack. */
bool fake_read(struct os_process *process, bool is_peek);
