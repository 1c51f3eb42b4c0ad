/* Compiles a row of DWARF call frame information. */
#pragma once

#include <elfutils/libdw.h>

#include "recorder/unwind/frame_rule.h"

/* `address` is the one that the row was found for. False if a rule cannot express the row. */
MUST_USE bool cfi_rule_compile(Dwarf_Frame *frame, uint64_t address, struct frame_rule *rule_ret);
