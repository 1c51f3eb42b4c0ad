/*
 * Prints the row of recorder/python's layout table for the CPython whose headers it is compiled
 * with, for the system that it is compiled for. It needs no libpython. rows.py runs it.
 */
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <opcode.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#define SINCE(minor) (PY_MINOR_VERSION >= (minor))

#if SINCE(8)
#include <internal/pycore_context.h>
#include <internal/pycore_pystate.h>
#elif SINCE(7)
#include <internal/context.h>
#include <internal/pystate.h>
#endif
#if SINCE(9)
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if SINCE(11)
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if SINCE(14)
#include <internal/pycore_interpframe_structs.h>
#include <internal/pycore_stackref.h>
#endif
#if SINCE(13)
#define NEED_OPCODE_METADATA
#include <internal/pycore_opcode_metadata.h>
#elif SINCE(11)
#define NEED_OPCODE_TABLES
#include <internal/pycore_opcode.h>
#endif

#define VALUE(member, value) print(#member, (long)(value))
#define FIELD(member, type, field) VALUE(member, offsetof(type, field))
#define NAMED(member, constant) printf(".%s = %s,\n", #member, #constant)
#define PUBLISHED(member, field) FIELD(member, _Py_DebugOffsets, field)

static void print(const char *member, long value)
{
    if (value)
        printf(".%s = %ld,\n", member, value);
}

/* The number of the lowest bit that is set: C has no offsetof for bit fields. */
static int lowest_bit(const void *data, size_t size)
{
    const unsigned char *bytes = data;
    int bit = 0;
    while ((size_t)bit < size * 8 && !(bytes[bit / 8] >> bit % 8 & 1))
        bit++;
    return bit;
}

static void print_build(void)
{
    printf(".version = 0x%08x,\n", (unsigned)PY_VERSION_HEX);
#ifdef Py_GIL_DISABLED
    VALUE(is_free_threaded, 1);
#endif
#ifdef MS_WINDOWS
    VALUE(ident_is_tid, 1);
#endif
#if SINCE(13)
    NAMED(chain, CHAIN_ENTRY_FRAMES);
    NAMED(attributes, ATTRIBUTES_INLINE);
#elif SINCE(12)
    NAMED(chain, CHAIN_BOTH);
    NAMED(attributes, ATTRIBUTES_TAGGED);
#elif SINCE(11)
    NAMED(chain, CHAIN_CFRAMES);
    NAMED(attributes, ATTRIBUTES_POINTERS);
#elif SINCE(10)
    NAMED(chain, CHAIN_PAIRED);
#endif
    VALUE(line_format, SINCE(10) + SINCE(11));
}

static void print_interpreter(void)
{
#if SINCE(7)
    VALUE(runtime_size, sizeof(_PyRuntimeState));
    FIELD(runtime_interpreters, _PyRuntimeState, interpreters.head);
#endif
#if SINCE(7) && !SINCE(12)
    FIELD(runtime_current, _PyRuntimeState, gilstate.tstate_current);
#endif
    FIELD(interpreter_next, PyInterpreterState, next);
#if SINCE(11)
    FIELD(interpreter_threads, PyInterpreterState, threads.head);
#else
    FIELD(interpreter_threads, PyInterpreterState, tstate_head);
#endif
#if SINCE(12)
    FIELD(interpreter_modules, PyInterpreterState, imports.modules);
#else
    FIELD(interpreter_modules, PyInterpreterState, modules);
#endif
}

static void print_thread(void)
{
    FIELD(thread_previous, PyThreadState, prev);
    FIELD(thread_next, PyThreadState, next);
    FIELD(thread_interpreter, PyThreadState, interp);
    FIELD(thread_ident, PyThreadState, thread_id);
#if SINCE(7)
    FIELD(thread_serial, PyThreadState, id);
    FIELD(thread_context, PyThreadState, context);
#endif
#if SINCE(11)
    FIELD(thread_tid, PyThreadState, native_thread_id);
    FIELD(thread_chunk, PyThreadState, datastack_chunk);
    FIELD(thread_chunk_top, PyThreadState, datastack_top);
    FIELD(thread_chunk_limit, PyThreadState, datastack_limit);
#else
    FIELD(thread_frame, PyThreadState, frame);
#endif
#if SINCE(13)
    FIELD(thread_frame, PyThreadState, current_frame);
    FIELD(thread_status, PyThreadState, state);
    VALUE(attached_mask, -1);
    VALUE(attached_value, _Py_THREAD_ATTACHED);
#elif SINCE(12)
    PyThreadState state;
    memset(&state, 0, sizeof(state));
    state._status.active = 1;
    FIELD(thread_status, PyThreadState, _status);
    VALUE(attached_mask, 1 << lowest_bit(&state._status, sizeof(state._status)));
    VALUE(attached_value, 1 << lowest_bit(&state._status, sizeof(state._status)));
#else
    FIELD(thread_gilstate_counter, PyThreadState, gilstate_counter);
#endif
#if SINCE(14) && !defined(Py_GIL_DISABLED)
    FIELD(thread_executor, PyThreadState, current_executor);
#endif
#if SINCE(11) && !SINCE(13)
    FIELD(thread_cframe, PyThreadState, cframe);
    FIELD(cframe_previous, _PyCFrame, previous);
    FIELD(cframe_frame, _PyCFrame, current_frame);
#elif SINCE(10) && !SINCE(13)
    FIELD(thread_cframe, PyThreadState, cframe);
    FIELD(cframe_previous, CFrame, previous);
#endif
}

#if SINCE(11)
static void print_frame(void)
{
    FIELD(frame_previous, _PyInterpreterFrame, previous);
    FIELD(frame_owner, _PyInterpreterFrame, owner);
    FIELD(frame_locals, _PyInterpreterFrame, localsplus);
    VALUE(owner_generator, FRAME_OWNED_BY_GENERATOR);
#if SINCE(12)
    FIELD(frame_function, _PyInterpreterFrame, f_funcobj);
#else
    FIELD(frame_function, _PyInterpreterFrame, f_func);
    FIELD(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if SINCE(13)
    FIELD(frame_code, _PyInterpreterFrame, f_executable);
    FIELD(frame_instruction, _PyInterpreterFrame, instr_ptr);
#else
    FIELD(frame_code, _PyInterpreterFrame, f_code);
    FIELD(frame_instruction, _PyInterpreterFrame, prev_instr);
#endif
#if SINCE(14)
    FIELD(frame_stack_pointer, _PyInterpreterFrame, stackpointer);
    VALUE(owner_entry, FRAME_OWNED_BY_INTERPRETER);
    VALUE(reference_tag, Py_TAG_BITS);
#else
    FIELD(frame_stack_index, _PyInterpreterFrame, stacktop);
#endif
#if SINCE(12) && !SINCE(14)
    VALUE(owner_entry, FRAME_OWNED_BY_CSTACK);
#endif
#if SINCE(14) && defined(Py_GIL_DISABLED)
    FIELD(frame_copy_index, _PyInterpreterFrame, tlbc_index);
    FIELD(code_copies, PyCodeObject, co_tlbc);
#endif
}
#else
static void print_frame(void)
{
    FIELD(frame_previous, PyFrameObject, f_back);
    FIELD(frame_code, PyFrameObject, f_code);
    FIELD(frame_instruction, PyFrameObject, f_lasti);
    VALUE(instruction_unit, SINCE(10) ? 2 : 1);
#if SINCE(10)
    FIELD(frame_state, PyFrameObject, f_state);
    VALUE(state_running, FRAME_EXECUTING);
#else
    FIELD(frame_state, PyFrameObject, f_executing);
    VALUE(state_running, 1);
#endif
    /* Nothing is read from the block stack on, so the frame's copy may end there. */
    FIELD(frame_locals, PyFrameObject, f_blockstack);
}
#endif

static void print_code(void)
{
    FIELD(code_file, PyCodeObject, co_filename);
    FIELD(code_first_line, PyCodeObject, co_firstlineno);
#if SINCE(10)
    FIELD(code_line_table, PyCodeObject, co_linetable);
#else
    FIELD(code_line_table, PyCodeObject, co_lnotab);
#endif
#if SINCE(11)
    FIELD(code_size, PyCodeObject, co_code_adaptive);
    FIELD(code_name, PyCodeObject, co_qualname);
    FIELD(code_first_traceable, PyCodeObject, _co_firsttraceable);
#else
    VALUE(code_size, sizeof(PyCodeObject));
    FIELD(code_name, PyCodeObject, co_name);
    FIELD(code_bytecode, PyCodeObject, co_code);
#endif
#if SINCE(12)
    FIELD(code_version, PyCodeObject, co_version);
#endif
}

static void print_objects(void)
{
    PyASCIIObject string;
    memset(&string, 0, sizeof(string));
    string.state.kind = 1;
    size_t kind_bit = lowest_bit(&string.state, sizeof(string.state));
    FIELD(object_type, PyObject, ob_type);
    VALUE(object_size, sizeof(PyObject));
    FIELD(type_name, PyTypeObject, tp_name);
    FIELD(type_basic_size, PyTypeObject, tp_basicsize);
    FIELD(type_flags, PyTypeObject, tp_flags);
    FIELD(type_dict_offset, PyTypeObject, tp_dictoffset);
    FIELD(string_length, PyASCIIObject, length);
    /* Microsoft's bit fields can put the kind into the state's second word. */
    VALUE(string_state, offsetof(PyASCIIObject, state) + kind_bit / 32 * 4);
    VALUE(string_kind_shift, kind_bit % 32);
    VALUE(string_ascii_data, sizeof(PyASCIIObject));
    VALUE(string_compact_data, sizeof(PyCompactUnicodeObject));
    FIELD(bytes_data, PyBytesObject, ob_sval);
    FIELD(list_items, PyListObject, ob_item);
#if SINCE(7)
    FIELD(context_variables, PyContext, ctx_vars);
    FIELD(variable_hash, PyContextVar, var_hash);
#endif
}

static void print_dict(void)
{
    FIELD(dict_used, PyDictObject, ma_used);
    FIELD(dict_keys, PyDictObject, ma_keys);
    FIELD(dict_values, PyDictObject, ma_values);
#if SINCE(11)
    FIELD(keys_size, PyDictKeysObject, dk_log2_size);
    FIELD(keys_kind, PyDictKeysObject, dk_kind);
    FIELD(keys_count, PyDictKeysObject, dk_nentries);
    FIELD(keys_indices, PyDictKeysObject, dk_indices);
    FIELD(values_items, PyDictValues, values);
    FIELD(type_shared_keys, PyHeapTypeObject, ht_cached_keys);
#else
    /* Objects/dict-common.h is not installed. Its struct begins with five words. */
    VALUE(keys_size, 1 * sizeof(void *));
    VALUE(keys_count, 4 * sizeof(void *));
    VALUE(keys_indices, 5 * sizeof(void *));
#endif
#if PY_MINOR_VERSION == 12
    VALUE(managed_dict, -3 * (long)sizeof(void *)); /* As _PyObject_DictOrValuesPointer has it. */
#elif SINCE(11)
    VALUE(managed_dict, MANAGED_DICT_OFFSET);
#endif
}

/* The opcode that this one was specialized or instrumented from. */
static int plain_opcode(int opcode)
{
#if SINCE(13)
    opcode = opcode == INSTRUMENTED_CALL_KW ? CALL_KW : opcode;
#endif
#if SINCE(12)
    opcode = opcode == INSTRUMENTED_CALL ? CALL : opcode;
    opcode = opcode == INSTRUMENTED_CALL_FUNCTION_EX ? CALL_FUNCTION_EX : opcode;
#endif
#if SINCE(11)
    return _PyOpcode_Deopt[opcode];
#else
    return opcode;
#endif
}

static bool is_call(int opcode)
{
    static const int calls[] = {
        CALL_FUNCTION_EX,
#if SINCE(13)
        CALL,
        CALL_KW,
#elif SINCE(12)
        CALL,
#elif SINCE(11)
        CALL,
        PRECALL,
#elif SINCE(7)
        CALL_FUNCTION,
        CALL_FUNCTION_KW,
        CALL_METHOD,
#else
        CALL_FUNCTION,
        CALL_FUNCTION_KW,
#endif
    };
    bool is_found = false;
    for (size_t i = 0; i < sizeof(calls) / sizeof(*calls); i++)
        is_found |= calls[i] == opcode;
    return is_found;
}

static int cache_entries(int opcode)
{
#if PY_MINOR_VERSION == 11
    /* Either of the two may make the call, so they count as one instruction. */
    if (opcode == PRECALL)
        return _PyOpcode_Caches[PRECALL] + 1 + _PyOpcode_Caches[CALL];
#endif
#if SINCE(11)
    return _PyOpcode_Caches[opcode];
#else
    (void)opcode;
    return 0;
#endif
}

static void print_opcodes(void)
{
    printf("}, .opcodes = \"");
    for (int opcode = 0; opcode < 256; opcode++) {
        int plain = plain_opcode(opcode);
        printf("%s%c", opcode && opcode % 64 == 0 ? "\" \"" : "",
               (is_call(plain) ? 'A' : '0') + cache_entries(plain));
    }
    puts("\",");
}

#if SINCE(13)
static void print_published(void)
{
    puts(".published = {");
    PUBLISHED(runtime_interpreters, runtime_state.interpreters_head);
    PUBLISHED(interpreter_next, interpreter_state.next);
    PUBLISHED(interpreter_threads, interpreter_state.threads_head);
    PUBLISHED(interpreter_modules, interpreter_state.imports_modules);
    PUBLISHED(thread_previous, thread_state.prev);
    PUBLISHED(thread_next, thread_state.next);
    PUBLISHED(thread_interpreter, thread_state.interp);
    PUBLISHED(thread_frame, thread_state.current_frame);
    PUBLISHED(thread_ident, thread_state.thread_id);
    PUBLISHED(thread_tid, thread_state.native_thread_id);
    PUBLISHED(thread_chunk, thread_state.datastack_chunk);
    PUBLISHED(frame_previous, interpreter_frame.previous);
    PUBLISHED(frame_code, interpreter_frame.executable);
    PUBLISHED(frame_instruction, interpreter_frame.instr_ptr);
    PUBLISHED(frame_owner, interpreter_frame.owner);
    PUBLISHED(frame_locals, interpreter_frame.localsplus);
    PUBLISHED(code_size, code_object.co_code_adaptive);
    PUBLISHED(code_name, code_object.qualname);
    PUBLISHED(code_file, code_object.filename);
    PUBLISHED(code_line_table, code_object.linetable);
    PUBLISHED(code_first_line, code_object.firstlineno);
    PUBLISHED(object_type, pyobject.ob_type);
    PUBLISHED(dict_keys, dict_object.ma_keys);
    PUBLISHED(string_ascii_data, unicode_object.asciiobject_size);
    puts("},");
}
#endif

int main(void)
{
    puts("{.layout = {");
    print_build();
    print_interpreter();
    print_thread();
    print_frame();
    print_code();
    print_objects();
    print_dict();
    print_opcodes();
#if SINCE(13)
    print_published();
#endif
    puts("},");
    return 0;
}
