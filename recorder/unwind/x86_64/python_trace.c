/*
 * A trace is a run of machine code for each bytecode instruction, in order, and after them the
 * exits that hand control back to the interpreter. Two things in it name an instruction: a store to
 * the frame's instruction pointer, and a jump to an exit, which holds the offset to resume at. The
 * nearest of these landmarks on either side of the pc enclose the running instruction.
 *
 * The patterns are those of 3.14 and 3.15, which keep the frame in r12 and r13. Code that matches
 * none, as that of a later release may, yields nothing.
 */
#include "recorder/unwind/python_trace.h"

#include "formats/base/cursor.h"
#include "recorder/unwind/x86_64/trace.h"

#define FRAME_INSTRUCTION "\x38"
#define BYTECODE_UNIT 2U

/* movabs $address,%rax; mov %rax,0x38(frame) */
#define LOAD_RAX "\x48\xb8"
#define STORE_IN_R12 "\x49\x89\x44\x24" FRAME_INSTRUCTION
#define STORE_IN_R13 "\x49\x89\x45" FRAME_INSTRUCTION

/* movabs $units,%rcx; mov %ecx,%ecx */
#define LOAD_RCX "\x48\xb9"
#define TRUNCATE_RCX "\x89\xc9"

#define MOST_BYTES_BACK 8192U
#define MOST_INSTRUCTIONS_ON 512U
#define MOST_BEFORE_OFFSET 12U /* Instructions of an exit. */
#define LONGEST_PATTERN 15U

static bool take_text(struct cursor *code, const char *text)
{
    struct cursor ahead = *code;
    const uint8_t *bytes = cursor_bytes(&ahead, strlen(text));
    if (!bytes || memcmp(bytes, text, strlen(text)) != 0)
        return false;
    *code = ahead;
    return true;
}

static struct cursor read_code(struct mapping *mapping, uint64_t address,
                               uint8_t bytes[LONGEST_PATTERN])
{
    return cursor_over(bytes, mapping_read_code(mapping, address, bytes, LONGEST_PATTERN));
}

/* The address that the code stores as the frame's instruction pointer, or 0. */
static uint64_t stored_pointer(struct cursor code)
{
    if (!take_text(&code, LOAD_RAX))
        return 0;
    uint64_t address = cursor_u64(&code);
    return take_text(&code, STORE_IN_R12) || take_text(&code, STORE_IN_R13) ? address : 0;
}

/* False unless an exit to the interpreter starts at the address. */
static bool read_exit(struct mapping *mapping, uint64_t address, uint64_t *offset_ret)
{
    for (unsigned count = 0; count < MOST_BEFORE_OFFSET; count++) {
        uint8_t bytes[LONGEST_PATTERN];
        struct cursor code = read_code(mapping, address, bytes);
        bool loads = take_text(&code, LOAD_RCX);
        *offset_ret = cursor_u64(&code) * BYTECODE_UNIT;
        if (loads && take_text(&code, TRUNCATE_RCX))
            return true;
        struct instruction instruction = trace_decode(mapping, address);
        if (instruction.operation == OPERATION_STOP || instruction.operation == OPERATION_CALL ||
            instruction.operation == OPERATION_JUMP)
            return false;
        address += instruction.length;
    }
    return false;
}

/* Takes a `jmp` or `jcc` with 32 bits of distance, at `address`. */
static bool jumps_to_exit(struct mapping *mapping, uint64_t address, struct cursor code,
                          uint64_t *offset_ret)
{
    unsigned opcode = cursor_u8(&code);
    if (opcode != 0xe9 && (opcode != 0x0f || (cursor_u8(&code) & 0xf0) != 0x80))
        return false;
    int32_t distance = (int32_t)cursor_u32(&code);
    return !code.failed && distance > 0 &&
           read_exit(mapping, address + code.offset + (uint64_t)distance, offset_ret);
}

/*
 * Instructions cannot be decoded backwards, so every byte is tried. The last store must be the one
 * that the frame holds: that rules out another frame's landmarks, and code that has been replaced.
 */
static bool find_first(struct mapping *mapping, uint64_t pc, const struct python_frame *frame,
                       uint64_t *offset_ret)
{
    uint8_t bytes[MOST_BYTES_BACK];
    size_t size = MIN_OF(pc - mapping->start, sizeof(bytes));
    if (mapping_read_code(mapping, pc - size, bytes, size) != size)
        return false;
    bool has_exit = false;
    for (size_t back = 1; back <= size; back++) {
        struct cursor code = cursor_over(bytes + size - back, back);
        uint64_t pointer = stored_pointer(code);
        if (pointer) {
            *offset_ret = has_exit ? *offset_ret : frame->offset;
            return pointer == frame->jitted_bytecode + frame->offset;
        }
        has_exit = has_exit || jumps_to_exit(mapping, pc - back, code, offset_ret);
    }
    return false;
}

static bool find_last(struct mapping *mapping, uint64_t address, const struct python_frame *frame,
                      uint64_t *offset_ret)
{
    for (unsigned count = 0; count < MOST_INSTRUCTIONS_ON; count++) {
        uint8_t bytes[LONGEST_PATTERN];
        struct cursor code = read_code(mapping, address, bytes);
        uint64_t pointer = stored_pointer(code);
        *offset_ret = pointer - frame->jitted_bytecode;
        if (pointer || jumps_to_exit(mapping, address, code, offset_ret))
            return true;
        struct instruction instruction = trace_decode(mapping, address);
        bool is_jump = instruction.operation == OPERATION_JUMP;
        if (instruction.operation == OPERATION_STOP || instruction.operation == OPERATION_RETURN ||
            (is_jump && instruction.source.kind != OPERAND_NONE))
            return false;
        address += instruction.length;
        /* A loop ends in a jump to its top, which the exits follow. */
        if (is_jump && instruction.immediate < 0 && read_exit(mapping, address, offset_ret))
            address += (uint64_t)instruction.immediate;
    }
    return false;
}

bool python_trace_find_span(struct mapping *mapping, uint64_t pc, const struct python_frame *frame,
                            struct bytecode_span *span_ret)
{
    return find_first(mapping, pc, frame, &span_ret->first) &&
           find_last(mapping, pc, frame, &span_ret->last) && span_ret->first <= span_ret->last;
}
