/* Compiles a PE image's unwind information to frame rules. It builds on every system. */
#pragma once

#include "formats/object/pe.h"
#include "recorder/unwind/frame_rule.h"

/*
 * The rule for a frame whose pc is at an address of the image. `is_return` says that this is a
 * return address, rather than where the thread was interrupted.
 */
void pdata_find_rule(const struct pe_image *image, uint32_t pc, bool is_return,
                     struct frame_rule *rule_ret);
