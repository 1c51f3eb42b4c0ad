/* Functions with awkward frames, for test_unwind.c. Each calls `leaf` once. */
#pragma once

typedef void subject(void (*leaf)(void), unsigned size);

subject with_fixed_frame;   /* Keeps a frame pointer, above a buffer that it leaves as it was. */
subject with_growing_frame; /* The same with alloca. */
subject with_aligned_frame;
subject with_realigned_growing_frame;
subject without_tables; /* Assembly that realigns its stack, as OpenBLAS's kernels do. */

/* Leaves a chain of frame records on the stack, the deepest from a call of with_growing_frame. */
subject leave_stale_records;

/* Calls with_growing_frame by name. */
subject through_direct_call;

/* Reaches subject_leaf by two direct calls, whatever `leaf` is. */
subject through_named_calls;

void subject_leaf(void);

/* Calls into the vDSO, through a PLT entry that is bound on first use. */
void subject_library_leaf(void);

/* Never called: their unwind tables are hostile. */
void with_huge_register(void);
void with_deep_states(void);
