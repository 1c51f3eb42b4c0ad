#include "recorder/python/locate.h"

#include <stdio.h>

#include "formats/base/text.h"
#include "recorder/event.h"
#include "recorder/python/layouts.h"
#include "recorder/python/machine_code.h"

#define FINAL_RELEASE 0xf0U
#define UNKNOWN_MICRO 0xffU

struct search {
    struct target target;
    const struct os_mapping *mapping;
    const struct os_mapping *program;
    struct buffer *events;
    bool is_private; /* The program exports nothing of Python's. */
    struct os_symbol runtime;
    uint32_t version; /* As PY_VERSION_HEX, or 0. */
    bool is_free_threaded;
};

/* Before Py_Version, a release is known by something that it was the first to export. */
static const struct {
    const char *symbol;
    uint32_t version;
} milestones[] = {
    {"PyModule_AddObjectRef", 0x030a},
    {"PyFrame_GetCode", 0x0309},
    {"PyConfig_Read", 0x0308},
    {"_PyRuntime", 0x0307},
    {"_PyEval_EvalFrameDefault", 0x0306},
};

static struct os_symbol find(const struct search *search, const char *name)
{
    struct os_symbol symbol;
    bool found =
        search->is_private
            ? os_mapping_find_private(search->target.process, search->mapping, name, &symbol)
            : os_mapping_find_export(search->target.process, search->mapping, name, &symbol);
    return found ? symbol : (struct os_symbol){0};
}

/* A program that refers to a library's variable gets a copy, which the library then uses too. */
static uint64_t live_address(const struct search *search, const char *name, uint64_t original)
{
    struct os_symbol copy;
    if (search->program && !search->mapping->is_executable &&
        os_mapping_find_export(search->target.process, search->program, name, &copy))
        return copy.address;
    return original;
}

/* Parses the start of "3.9.18" or "3.10.0rc2". 0 if it is no version. */
static uint32_t parse_version(const char *text)
{
    uint32_t version = 0;
    for (int part = 0; part < 3; part++) {
        char *end;
        if (*text < '0' || *text > '9')
            return 0;
        unsigned long number = strtoul(text, &end, 10);
        if (number >= UNKNOWN_MICRO || (part < 2 && *end != '.'))
            return 0;
        version = (version | (uint32_t)number) << 8;
        text = part < 2 ? end + 1 : end;
    }
    if (*text == 'a' || *text == 'b')
        return version | (*text == 'a' ? 0xa0U : 0xb0U);
    return version | FINAL_RELEASE;
}

/* The constant that Py_GetVersion formats. */
static uint32_t read_version_text(const struct search *search)
{
    uint64_t references[MACHINE_CODE_MAX_REFERENCES];
    size_t count =
        machine_code_references(&search->target, find(search, "Py_GetVersion").address, references);
    for (size_t i = 0; i < count; i++) {
        char text[16] = "";
        if (target_read(&search->target, references[i], text, sizeof(text) - 1) &&
            parse_version(text))
            return parse_version(text);
    }
    return 0;
}

static uint32_t read_old_version(const struct search *search)
{
    uint32_t written = read_version_text(search);
    for (size_t i = 0; i < ARRAY_COUNT(milestones); i++) {
        if (!find(search, milestones[i].symbol).address)
            continue;
        if (written >> 16 == milestones[i].version)
            return written;
        return milestones[i].version << 16 | UNKNOWN_MICRO << 8 | FINAL_RELEASE;
    }
    return written < 0x03060000 ? written : 0;
}

static void read_version(struct search *search, bool has_symbols)
{
    uint8_t table[24];
    if (target_read(&search->target, search->runtime.address, table, sizeof(table)) &&
        memcmp(table, "xdebugpy", 8) == 0) {
        search->version = (uint32_t)field_u64(table, 8);
        search->is_free_threaded = field_u64(table, 16) != 0;
    } else if (!has_symbols) {
        const struct layout_row *row = layout_find_by_runtime_size(search->runtime.size);
        search->version = row ? (uint32_t)row->layout.version | UNKNOWN_MICRO << 8 : 0;
    } else if (!target_read(&search->target, find(search, "Py_Version").address, &search->version,
                            sizeof(search->version))) {
        search->version = read_old_version(search);
    }
}

static void format_version(const struct search *search, char *text, size_t size)
{
    uint32_t version = search->version;
    uint32_t level = version >> 4 & 15;
    char micro[8] = "";
    char stage[8] = "";
    if ((version >> 8 & 0xff) != UNKNOWN_MICRO)
        (void)snprintf(micro, sizeof(micro), ".%u", version >> 8 & 0xff);
    if (level >= 0xa && level <= 0xc)
        (void)snprintf(stage, sizeof(stage), "%s%u", (const char *[]){"a", "b", "rc"}[level - 0xa],
                       version & 15);
    (void)snprintf(text, size, "%u.%u%s%s%s", version >> 24, version >> 16 & 0xff, micro, stage,
                   search->is_free_threaded ? "t" : "");
}

static void refuse(const struct search *search, const char *what, const char *version,
                   const char *why)
{
    const char *name = text_base_name(search->mapping->path ? search->mapping->path : "");
    event_put_notice(search->events, "%s holds %s%s%s, so only native frames are recorded", name,
                     what, version, why);
}

/* A build with Py_TRACE_REFS, or a fork of CPython, has other objects under the same version. */
static bool has_expected_objects(const struct search *search, const struct python_layout *layout)
{
    uint64_t type = find(search, "PyCode_Type").address;
    return !type || target_follow(&search->target, type, layout->type_basic_size) ==
                        (uint64_t)layout->code_size;
}

static bool find_variables(const struct search *search, struct located_python *found)
{
    const struct python_layout *layout = &found->layout;
    if (layout->runtime_size) {
        uint64_t runtime = live_address(search, "_PyRuntime", search->runtime.address);
        found->interpreters = runtime + (uint64_t)layout->runtime_interpreters;
        found->current = layout->runtime_current ? runtime + (uint64_t)layout->runtime_current : 0;
        return runtime != 0;
    }
    /* 3.6 has a static variable, which this function does nothing but return. */
    uint64_t references[MACHINE_CODE_MAX_REFERENCES];
    if (!machine_code_references(&search->target, find(search, "PyInterpreterState_Head").address,
                                 references))
        return false;
    found->interpreters = references[0];
    found->current = live_address(search, "_PyThreadState_Current",
                                  find(search, "_PyThreadState_Current").address);
    return found->current != 0;
}

static bool describe(struct search *search, bool has_symbols, struct located_python *found)
{
    *found = (struct located_python){0};
    read_version(search, has_symbols);
    if (!search->version) {
        refuse(search, "a Python of unknown version", "", "");
        return false;
    }
    format_version(search, found->version, sizeof(found->version));
    const struct layout_row *row = layout_find(search->version, search->is_free_threaded);
    if (!row) {
        char why[64];
        (void)snprintf(why, sizeof(why), ", not a release of CPython 3.6 to 3.%d",
                       layout_rows[layout_row_count - 1].layout.version >> 16 & 0xff);
        refuse(search, "Python ", found->version, why);
        return false;
    }
    if (!layout_load(row, &search->target, search->runtime.address, &found->layout) ||
        !has_expected_objects(search, &found->layout) || !find_variables(search, found)) {
        refuse(search, "Python ", found->version, " built with an unknown ABI");
        return false;
    }
    found->opcodes = row->opcodes;
    found->evaluator = find(search, "_PyEval_EvalFrameDefault");
    return true;
}

bool python_locate(struct os_process *process, const struct os_mapping *mapping,
                   const struct os_mapping *program, struct buffer *events,
                   struct located_python *found_ret)
{
    struct search search = {
        .target = {.process = process}, .mapping = mapping, .program = program, .events = events};
    bool has_symbols = find(&search, "Py_GetVersion").address;
    if (!has_symbols && find(&search, "PyPy_GetVersion").address) {
        refuse(&search, "PyPy", "", ", not CPython");
        return false;
    }
    if (!has_symbols && !mapping->is_executable)
        return false;
    if (!has_symbols) {
        search.is_private = true;
        has_symbols = find(&search, "PyInterpreterState_Head").address &&
                      find(&search, "_PyEval_EvalFrameDefault").address;
    }
    search.runtime = find(&search, has_symbols ? "_PyRuntime" : ".PyRuntime");
    return (has_symbols || search.runtime.address) && describe(&search, has_symbols, found_ret);
}
