/*
 * The code that an index refers to: its modules, functions and locations. Locations get their ids
 * as samples are read; native ones are resolved all at once, when the catalog is written. Functions
 * that give an id yield 0 when out of memory, and set `failed`. A zeroed catalog is empty.
 */
#pragma once

#include "formats/index/index_writer.h"
#include "formats/raw/epoch.h"
#include "symbolizer/index/coverage.h"
#include "symbolizer/source/native_sources.h"

struct catalog_module {
    Raw__Mapping__Kind kind;
    uint32_t path; /* This and the next are ids of strings. */
    uint32_t build_id;
    bool has_object; /* A file, or an image, that the resolver reads. */
    bool is_interpreter;
    bool is_executable;
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    struct source_proof stamp;
    struct file_facts original; /* Of the file with that stamp. Its size is 0 until it is found. */
};

/* Ids are those of the interners, plus 1. */
struct catalog {
    struct interner strings;
    struct interner identities; /* Of the modules. */
    VECTOR(struct catalog_module) modules;
    struct interner functions;
    struct interner locations;
    VECTOR(uint64_t) leaf_samples; /* By location id, for the caller to count in. */
    struct buffer text;
    bool failed;
};

void catalog_deinit(struct catalog *catalog);

uint32_t catalog_module(struct catalog *catalog, const Raw__Mapping *declared);

/* The module of the object that comes with a symbol. Its own addresses are the run-time ones. */
uint32_t catalog_jit_module(struct catalog *catalog, const Raw__Symbol *symbol);

uint32_t catalog_python_function(struct catalog *catalog, const Raw__Function *function);

/* Each `site` of a line is a location of its own. */
uint32_t catalog_python_location(struct catalog *catalog, uint32_t function, uint32_t line,
                                 uint32_t site);
uint32_t catalog_marker_location(struct catalog *catalog, uint32_t marker);

/* The address is the module's own. `symbol` is its SYMS entry, or null. */
uint32_t catalog_native_location(struct catalog *catalog, uint32_t module, uint64_t address,
                                 const Raw__Symbol *symbol);

/* Asks the resolver for the native locations, and lists the modules in an empty coverage. */
MUST_USE struct error *catalog_want(struct catalog *catalog, struct resolver *resolver,
                                    struct coverage *coverage_ret);

/*
 * After the resolver's run: writes the tables `modules`, `functions`, `locations` and `frames`,
 * tells of native lines, and completes the coverage. It only reads the resolver's modules.
 */
MUST_USE struct error *catalog_write(struct catalog *catalog, struct source_output *output,
                                     struct native_sources *sources, struct coverage *coverage);
