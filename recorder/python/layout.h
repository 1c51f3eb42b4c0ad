/*
 * Where one build of CPython keeps what the recorder reads. Integers only, and no other header, so
 * that a BPF program can take a copy.
 *
 * A member named after a struct and a field is that field's offset in bytes. It is 0 where the
 * version has no such field. tests/layout/print_layout.c prints a row from CPython's headers.
 */
#pragma once

/* How a thread state leads to its frames, and what ties them to the native stack. */
enum python_chain {
    CHAIN_OBJECTS,      /* To 3.9: frame objects. */
    CHAIN_PAIRED,       /* 3.10: frame objects, and a CFrame on the C stack for each. */
    CHAIN_CFRAMES,      /* 3.11: a _PyCFrame on the C stack for each entry into the evaluator. */
    CHAIN_BOTH,         /* 3.12: that, and an entry frame beside it. */
    CHAIN_ENTRY_FRAMES, /* From 3.13: only the entry frame. */
};

/* Where an instance of an ordinary class keeps its attributes. */
enum python_attributes {
    ATTRIBUTES_DICT,     /* To 3.10: in a dict at tp_dictoffset. */
    ATTRIBUTES_POINTERS, /* 3.11: two pointers before the object, to bare values and to a dict. */
    ATTRIBUTES_TAGGED,   /* 3.12: one such pointer, which is odd for bare values. */
    ATTRIBUTES_INLINE,   /* From 3.13: a pointer to a dict, else bare values after the object. */
};

struct python_layout {
    int version; /* PY_VERSION_HEX */
    int is_free_threaded;
    int ident_is_tid; /* A thread's `ident` is the system's id for it, not a pthread_t. */
    int chain;        /* enum python_chain */
    int attributes;   /* enum python_attributes */
    int line_format;  /* Function.LineFormat of schema/raw.proto */

    int runtime_size;
    int runtime_interpreters;
    int runtime_current; /* To 3.11: the thread state that holds the GIL. */

    int interpreter_next;
    int interpreter_threads;
    int interpreter_modules;

    int thread_previous;
    int thread_next;
    int thread_interpreter;
    int thread_frame;
    int thread_cframe;
    int thread_ident;
    int thread_tid;
    int thread_serial;
    int thread_gilstate_counter;
    int thread_context;
    int thread_chunk;
    int thread_chunk_top;
    int thread_chunk_limit;
    int thread_executor; /* From 3.14: the JIT-compiled trace that is running, or null. */
    int thread_status;   /* From 3.12: 32 bits, which under the mask tell whether it is attached. */
    int attached_mask;
    int attached_value;

    int cframe_previous;
    int cframe_frame;

    int frame_previous;
    int frame_code;
    int frame_instruction; /* To 3.10 a 32-bit count of `instruction_unit` bytes, then a pointer. */
    int frame_state;       /* To 3.10: one byte, which is `state_running` while it runs. */
    int frame_owner;
    int frame_is_entry;
    int frame_copy_index; /* Which thread's copy of the bytecode it runs. */
    int frame_function;
    int frame_stack_index;   /* To 3.13: where its value stack ends, in 32 bits, from the locals. */
    int frame_stack_pointer; /* From 3.14: the same as a pointer. */
    int frame_locals;
    int state_running;
    int instruction_unit;
    int owner_generator;
    int owner_entry;   /* This and higher owners mark an entry frame. */
    int reference_tag; /* Low bits of a frame's references that are not part of the address. */

    int code_size; /* tp_basicsize. From 3.11 the bytecode starts here. */
    int code_name; /* The qualified name, where there is one. */
    int code_file;
    int code_line_table;
    int code_first_line;
    int code_bytecode;        /* To 3.10: a bytes object. */
    int code_first_traceable; /* A frame has not started before this instruction. */
    int code_version;
    int code_copies; /* The threads' copies of the bytecode. */

    int object_type;
    int object_size; /* Of the header. A variable object's count of items follows it. */
    int type_name;
    int type_basic_size;
    int type_flags;
    int type_dict_offset;
    int type_shared_keys;
    int managed_dict; /* Negative: from the instance. */

    int string_length;
    int string_state;
    int string_kind_shift; /* Of the state's bits: three for the kind, then `compact`, `ascii`. */
    int string_ascii_data;
    int string_compact_data;
    int bytes_data;
    int list_items;

    int dict_used;
    int dict_keys;
    int dict_values;
    int keys_size; /* To 3.10 a count of slots, then one byte: its logarithm. */
    int keys_kind; /* One byte, not 0 if the entries have no hash. */
    int keys_count;
    int keys_indices;
    int values_items;

    int context_variables;
    int variable_hash;
};
