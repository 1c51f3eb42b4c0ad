/*
 * The interpreter's functions are judged by their source file where it is known, since files
 * outlast the names in them, and otherwise by name. What neither table lists is real work.
 */
#include "convert/role.h"

#include "formats/base/text.h"

/* Patterns are separated by spaces, and may have a * at either end. The first rule that fits wins.
 */
struct rule {
    enum role role;
    const char *patterns;
};

static const struct rule by_module[] = {
    {ROLE_RUNTIME, "libc.so* libc-2* libpthread* ld-* ntdll.dll kernel32.dll KERNEL32.DLL "
                   "kernelbase.dll ucrtbase.dll msvcrt.dll"},
    {ROLE_PLUMBING, "[rawprof-memory]"},
    {ROLE_BRIDGE, "libffi* _ctypes.* _cffi_backend.* _dispatcher.cpython*"},
};

/* Names that overrule their file. */
static const struct rule by_exception[] = {
    {ROLE_WORK, "take_gil drop_gil"},
    {ROLE_PLUMBING,
     "*ectorcall* slot_* wrap_* type_call long_dealloc float_dealloc _Py_Dealloc "
     "_Py_NewReference _PyLong_New *PyLong_From* PyFloat_FromDouble *ExactDealloc "
     "builtin_exec* builtin_eval* builtin___build_class__ builtin_next get_float_state"},
    {ROLE_DISPATCH, "*dealloc *_traverse *maybe_freelist_* *PyObject_GC_* gc_alloc _PyTuple_From* "
                    "PyUnicode_New PyTuple_New tuple_alloc PyList_New *PyType_Generic*"},
};

static const struct rule by_file[] = {
    {ROLE_PLUMBING,
     "ceval* generated_cases.c.h executor_cases.c.h bytecodes.c call.c abstract.c methodobject.c "
     "classobject.c descrobject.c funcobject.c cellobject.c genobject.c iterobject.c frame.c "
     "frameobject.c pystate.c obmalloc.c context.c main.c python.c pythonrun.c thread_pthread.h "
     "thread_nt.h *.c.h"},
    {ROLE_DISPATCH, "object.c typeobject.c dictobject.c import.c getargs.c modsupport.c"},
};

static const struct rule by_name[] = {
    {ROLE_PLUMBING,
     "_PyEval* PyEval_* _TAIL_CALL_* _PyJIT_Entry *PyObject_Call* *_FastCall* _PyObject_MakeTpCall "
     "*PyCFunction_* "
     "_PyMethodDef_* cfunction_* method_* call_function call_method do_call_core function_code_* "
     "function_call fast_function object_vacall wrapper* *descr_* property_* gen_* _PyGen_* "
     "PyIter_* PySequence_* PyNumber_* binary_op* binary_iop* PyObject_GetItem PyObject_SetItem "
     "*PyFrame_* "
     "frame_dealloc "
     "initialize_locals _PyThreadState_* *PyObject_Malloc *PyObject_Free *PyMem_* pymalloc_* "
     "context_run main Py_Main Py_BytesMain Py_RunMain pymain_* *PyRun_* pyrun_* run_mod "
     "run_eval_code_obj thread_run t_bootstrap pythread_wrapper *@plt"},
    {ROLE_DISPATCH, "*PyObject_Get* *PyObject_Set* *PyObject_Generic* *PyObject_Lookup* "
                    "PyObject_RichCompare* do_richcompare PyObject_IsTrue PyObject_Str "
                    "PyObject_Repr *PyType_Lookup* *dict_lookup* lookdict* *PyDict_* *PyImport_* "
                    "import_* *PyArg_*"},
};

static bool fits(const char *pattern, size_t size, const char *text, size_t text_size)
{
    bool any_start = pattern[0] == '*';
    bool any_end = pattern[size - 1] == '*';
    pattern += any_start;
    size -= (size_t)any_start + any_end;
    if (size > text_size)
        return false;
    size_t first = any_end ? 0 : text_size - size;
    size_t last = any_start ? text_size - size : 0;
    for (size_t at = first; at <= last; at++) {
        if (text[at] == pattern[0] && memcmp(text + at, pattern, size) == 0)
            return true;
    }
    return false;
}

static bool find_rule(const struct rule *rules, size_t count, const char *text, enum role *role_ret)
{
    size_t text_size = strlen(text);
    for (size_t i = 0; i < count; i++) {
        for (const char *pattern = rules[i].patterns; *pattern;) {
            const char *space = strchr(pattern, ' ');
            size_t size = space ? (size_t)(space - pattern) : strlen(pattern);
            if ((*pattern == '*' || *pattern == *text) && fits(pattern, size, text, text_size)) {
                *role_ret = rules[i].role;
                return true;
            }
            pattern += size + (pattern[size] == ' ');
        }
    }
    return false;
}

#define FIND_RULE(rules, text, role_ret) find_rule(rules, ARRAY_COUNT(rules), text, role_ret)

static enum role role_in_interpreter(const struct index *index,
                                     const struct index_function *function)
{
    /* An address in a stripped interpreter says less than the Python line above it. */
    if (function->kind == FUNCTION_UNNAMED)
        return ROLE_PLUMBING;
    const char *name = index_text(index, function->name);
    const char *file = index_text(index, function->file);
    enum role role = ROLE_WORK;
    if (FIND_RULE(by_exception, name, &role))
        return role;
    /* The public and internal headers hold only small helpers, such as Py_INCREF. */
    if (strstr(file, "Include/") || strstr(file, "Include\\"))
        return ROLE_PLUMBING;
    if (!FIND_RULE(by_file, text_base_name(file), &role))
        FIND_RULE(by_name, name, &role);
    return role;
}

enum role role_of(const struct index *index, const struct index_function *function)
{
    const char *name = index_text(index, function->name);
    const struct index_module *module = &index->modules.items[function->module];
    const char *module_name = text_base_name(index_text(index, module->path));
    if (function->kind == FUNCTION_PYTHON)
        return ROLE_PYTHON;
    if (function->kind == FUNCTION_KERNEL)
        return ROLE_KERNEL;
    if (function->kind == FUNCTION_MARKER)
        return strcmp(name, "[unwind failed]") == 0 || strcmp(name, "[unmatched]") == 0
                   ? ROLE_NATIVE_MARKER
                   : ROLE_MARKER;
    if (strcmp(name, "_start") == 0)
        return ROLE_RUNTIME;
    /* The stubs of `python -X perf`. */
    if (function->kind == FUNCTION_JIT && strncmp(name, "py::", strlen("py::")) == 0)
        return ROLE_PLUMBING;
    /* numba's wrapper, which unpacks the arguments. */
    if (function->kind == FUNCTION_JIT && strncmp(name, "cpython.", strlen("cpython.")) == 0)
        return ROLE_BRIDGE;
    if (module->is_interpreter)
        return role_in_interpreter(index, function);
    /* The few lines that start libpython. */
    if (module->is_executable && strncmp(module_name, "python", strlen("python")) == 0)
        return ROLE_RUNTIME;
    /* Cython's helpers do for a .pyx line what the evaluator does for a Python line. */
    if (strncmp(name, "__Pyx_", strlen("__Pyx_")) == 0 ||
        strncmp(name, "__pyx_", strlen("__pyx_")) == 0)
        return ROLE_PLUMBING;
    enum role role = ROLE_LIBRARY;
    FIND_RULE(by_module, module_name, &role);
    return role;
}

bool role_is_support(const struct index *index, const struct index_module *module)
{
    static const struct rule by_path[] = {
        {ROLE_RUNTIME,
         "*/lib-dynload/* *\\DLLs\\* */libm.so* */libm-2* *\\vcruntime* *\\VCRUNTIME*"},
    };
    const char *path = index_text(index, module->path);
    enum role role = ROLE_LIBRARY;
    if (!FIND_RULE(by_module, text_base_name(path), &role))
        FIND_RULE(by_path, path, &role);
    return role == ROLE_RUNTIME;
}
