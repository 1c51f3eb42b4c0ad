#include "recorder/unwind/elf/cfi_guard.h"

#include <dwarf.h>
#include <elf.h>
#include <string.h>

#include "formats/base/cursor.h"

/* All far above what compilers write. */
#define MOST_ENTRY_BYTES (1U << 20)
#define MOST_REGISTER 255U
#define MOST_STATES 64
#define MOST_EXPRESSION_BYTES 256U

#define OPERAND_BITS 0x3fU

/* A register, a number, an expression, or so many bytes. Null for what is not accepted. */
static const char *const operands[OPERAND_BITS + 1] = {
    [DW_CFA_nop] = "",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "re",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "re",
    /* Says that the return address is signed. To libdw, it means something else on other machines.
     */
    [DW_CFA_AARCH64_negate_ra_state] = ARCH_ELF_MACHINE == EM_AARCH64 ? "" : NULL,
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

static void skip_operand(struct cursor *code, char kind)
{
    uint64_t value = kind >= 'a' ? cursor_varint(code) : (uint64_t)(kind - '0');
    code->failed |=
        (kind == 'r' && value > MOST_REGISTER) || (kind == 'e' && value > MOST_EXPRESSION_BYTES);
    if (kind != 'r' && kind != 'n')
        cursor_bytes(code, value);
}

static bool are_tame(struct cursor code)
{
    for (int states = 0; cursor_left(&code);) {
        unsigned operation = cursor_u8(&code);
        const char *kinds = operation <= OPERAND_BITS                      ? operands[operation]
                            : (operation & ~OPERAND_BITS) == DW_CFA_offset ? "n"
                                                                           : "";
        states += (operation == DW_CFA_remember_state) - (operation == DW_CFA_restore_state);
        if (!kinds || states > MOST_STATES)
            return false;
        for (; *kinds; kinds++)
            skip_operand(&code, *kinds);
    }
    return !code.failed;
}

/* What follows the length of the entry at `offset`. */
static struct cursor open_entry(struct bytes entries, uint64_t offset)
{
    struct cursor all = cursor_over(entries.data, entries.size);
    cursor_seek(&all, offset);
    uint32_t length = cursor_u32(&all);
    struct cursor entry = cursor_over(cursor_bytes(&all, length), length);
    entry.failed = all.failed || length > MOST_ENTRY_BYTES;
    return entry;
}

static size_t pointer_size(struct cursor *cursor, unsigned encoding)
{
    unsigned form = encoding & 7;
    cursor->failed |=
        (encoding & 0x70) == DW_EH_PE_aligned ||
        (form != DW_EH_PE_absptr && form != DW_EH_PE_udata4 && form != DW_EH_PE_udata8);
    return form == DW_EH_PE_udata4 ? 4 : 8;
}

/* Moves on to the instructions of a common entry. Returns the size of its users' addresses. */
static size_t skip_common_header(struct cursor *common, bool *has_data_ret)
{
    bool is_common = cursor_u32(common) == 0;
    unsigned version = cursor_u8(common);
    const char *augmentation = cursor_string(common);
    cursor_varint(common);
    cursor_varint(common);
    common->failed |= cursor_u8(common) != REGISTER_RETURN || !is_common || (version | 2) != 3;
    *has_data_ret = !common->failed && *augmentation;
    size_t address_size = 8;
    if (!*has_data_ret)
        return address_size;

    uint64_t size = cursor_varint(common);
    struct cursor data = cursor_over(cursor_bytes(common, size), size);
    data.failed = common->failed || *augmentation != 'z';
    for (const char *letter = augmentation + 1; *letter && !data.failed; letter++) {
        unsigned encoding = *letter == 'S' ? 0 : cursor_u8(&data);
        if (*letter == 'R')
            address_size = pointer_size(&data, encoding);
        else if (*letter == 'P')
            cursor_bytes(&data, pointer_size(&data, encoding));
        data.failed |= !strchr("LPRS", *letter);
    }
    common->failed |= data.failed;
    return address_size;
}

bool cfi_entry_is_tame(struct bytes entries, uint64_t offset)
{
    struct cursor entry = open_entry(entries, offset);
    struct cursor common = open_entry(entries, offset + 4 - cursor_u32(&entry));
    bool has_data;
    cursor_bytes(&entry, 2 * skip_common_header(&common, &has_data));
    if (has_data)
        cursor_bytes(&entry, cursor_varint(&entry));
    return are_tame(common) && are_tame(entry);
}
