/* A call leaves its return address on the stack, so there is none to recover. */
#include "recorder/unwind/machine_code.h"

bool code_recover_link_register(const struct address_space *space, const struct frame_rule *rule,
                                struct stack_reader reader, struct registers *registers)
{
    (void)space;
    (void)rule;
    (void)reader;
    (void)registers;
    return false;
}
