/*
 * The seam between the unwinder and a format of object files, each implemented in its own folder.
 * A module is what was learned of one file, for all the processes that map it, and holds no
 * descriptor. "Own" addresses are run-time ones less the bias. Nothing in a file is trusted.
 */
#pragma once

#include "recorder/unwind/frame_rule.h"
#include "recorder/unwind/mapping.h"
#include "schema/raw.pb-c.h"

struct module;

/* A file that is damaged or out of reach gives a module that knows less. Null without memory. */
MUST_USE struct module *module_create(const struct mapping *mapping);
void module_destroy(struct module *module);

/* False if nothing but the mapping's head could be read. */
bool module_was_reached(const struct module *module);

/* Whether the file is no object file at all: JITs map their code from files too, such as a memfd.
 */
bool module_is_generated(const struct module *module, const struct binary *binary);

/*
 * Searches the file's symbols, exported or not, for a variable of this size. Returns its distance
 * from the mapping's `base`, or 0. The mapping need not be prepared.
 */
uint64_t module_find_variable(const struct mapping *mapping, const char *name, size_t size);

/* Frees all but the identity, when no process maps the file any more. */
void module_forget_tables(struct module *module);

uint64_t module_bias(const struct module *module, const struct mapping *mapping);

/* Sets the kind and the identity, whose bytes are borrowed from the module and the binary. */
void module_describe(const struct module *module, const struct binary *binary,
                     Raw__Mapping *message);

/*
 * Compiles the rule for the instruction that covers an own address: its first byte, or with
 * `is_return` the last byte of a call. The caller caches it.
 */
void module_find_rule(struct module *module, uint64_t address, bool is_return,
                      struct frame_rule *rule_ret);

/* For an own address that the tables have a rule for, where its function starts; or 0. */
uint64_t module_find_function(const struct module *module, uint64_t address);

/* The own address of the file's entry point, or 0. */
uint64_t module_entry(const struct module *module);

/* Fills a zeroed page with the code at a run-time address, which is that of a page. */
MUST_USE bool module_read_page(const struct module *module, const struct mapping *mapping,
                               uint64_t address, uint8_t page[ARCH_PAGE_SIZE]);

enum module_part {
    MODULE_BINARY,
    MODULE_DEBUG_FILE,
};

/* Appends the part's path within a store of binaries. False if it can have none. */
MUST_USE bool module_store_name(const struct module *module, enum module_part part,
                                struct buffer *name);

/* Opens the part for reading, having checked that it belongs to the module. -1 if it is absent. */
MUST_USE int module_open_part(const struct module *module, const struct mapping *mapping,
                              enum module_part part, uint64_t *size_ret);
