/*
 * An opcode's *form* says which bytes follow it and which registers it writes. Two strings hold the
 * forms of the one-byte and two-byte opcodes, sixteen to a row as in the processor's manual:
 *
 *        operands  writes           operands  writes
 *     .  none      nothing       m  ModRM     nothing, or a vector register
 *     s  none      SCRATCH       r  ModRM     its reg field      R  the same, of a byte
 *     o  none      register in   w  ModRM     its r/m field      W  the same, of a byte
 *                  the opcode    x  ModRM     both, and SCRATCH
 *     !  ends the path           i  ModRM     SCRATCH
 *
 * The few that matter to a frame are then picked out by their number.
 */
#include "recorder/unwind/x86_64/instruction.h"

#include <string.h>

#include "formats/base/cursor.h"

/* Those that instructions write without naming them, but for cpuid's rbx. */
#define SCRATCH                                                                          \
    (1U << REGISTER_RAX | 1U << REGISTER_RCX | 1U << REGISTER_RDX | 1U << REGISTER_RSI | \
     1U << REGISTER_RDI | 1U << REGISTER_R11)

/* clang-format off */
static const char one_byte_forms[] =
    "WwRrss!!WwRrss!!" "WwRrss!!WwRrss!!" "WwRrss!!WwRrss!!" "WwRrss!!mmmm..!!"
    "!!!!!!!!!!!!!!!!" "........oooooooo" "!!!r!!!!.r.r!!!!" "................"
    "Ww!wmmxxWwRrwr!w" ".ooooooo" "ss!...ss" "ssssssss..ssssss" "oooooooooooooooo"
    "Ww!.!!Ww!.!!!!!!" "WwWw!!!siiiiiiii" "ssss!!!!..!.!!!!" "!!!!!.Ww......Ww";

static const char two_byte_forms[] =
    "!i!!!s!!!!!!!m!!" "mmmmmmmmmmmmmmmm" "!!!!!!!!mmmmrrmm" "!s!!!!!!!!!!!!!!"
    "rrrrrrrrrrrrrrrr" "rmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmm.rrmmmmwm"
    "................" "WWWWWWWWWWWWWWWW" "!!smww!!!!!wwwmr" "xx!w!!rrr!wwrrrr"
    "xxmmmrmxoooooooo" "mmmmmmmrmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmm!";
/* clang-format on */

_Static_assert(sizeof(one_byte_forms) == 257 && sizeof(two_byte_forms) == 257, "a row is wrong");

enum opcode_map {
    MAP_ONE_BYTE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

enum rex_bit {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

struct decoder {
    struct cursor bytes;
    bool is_short;     /* Has the operand-size prefix. */
    bool is_repeated;  /* Has the prefix F3. */
    bool is_displaced; /* Has a segment or address-size prefix. */
    bool is_vector;    /* VEX or EVEX. */
    unsigned rex;      /* 0 without one. */
    unsigned third;    /* The register in a VEX prefix. */
    unsigned map;
    unsigned opcode;
    unsigned reg; /* The fields of ModRM, in the processor's numbers. */
    unsigned rm;
    struct operand operand; /* What r/m stands for. */
};

static enum arch_register register_of(unsigned number)
{
    static const uint8_t low[] = {REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX,
                                  REGISTER_RSP, REGISTER_RBP, REGISTER_RSI, REGISTER_RDI};
    return number < 8 ? low[number] : number;
}

static struct operand register_operand(unsigned number)
{
    return (struct operand){OPERAND_REGISTER, register_of(number), 0};
}

static unsigned extended(const struct decoder *decoder, unsigned field, enum rex_bit bit)
{
    return (field & 7) | (decoder->rex & bit ? 8 : 0);
}

static void read_vector_prefix(struct decoder *decoder, unsigned first)
{
    unsigned byte = cursor_u8(&decoder->bytes);
    decoder->is_vector = true;
    decoder->rex = 0x40 | (~byte >> 5 & (first == 0xc5 ? REX_R : 7));
    decoder->map = first == 0xc5 ? MAP_0F : byte & (first == 0xc4 ? 31 : 7);
    if (first != 0xc5)
        byte = cursor_u8(&decoder->bytes);
    decoder->third = ~byte >> 3 & 15;
    decoder->is_repeated = (byte & 3) == 2;
    if (first == 0x62)
        cursor_u8(&decoder->bytes);
    decoder->bytes.failed |= decoder->map == MAP_ONE_BYTE;
}

static void read_opcode(struct decoder *decoder)
{
    unsigned byte = cursor_u8(&decoder->bytes);
    for (; byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3", (int)byte);
         byte = cursor_u8(&decoder->bytes)) {
        decoder->is_short |= byte == 0x66;
        decoder->is_repeated |= byte == 0xf3;
        decoder->is_displaced |= byte == 0x64 || byte == 0x65 || byte == 0x67;
    }
    if ((byte & 0xf0) == 0x40) {
        decoder->rex = byte;
        decoder->is_short &= !(byte & REX_W);
        byte = cursor_u8(&decoder->bytes);
    }
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
        read_vector_prefix(decoder, byte);
        byte = cursor_u8(&decoder->bytes);
    } else if (byte == 0x0f) {
        byte = cursor_u8(&decoder->bytes);
        decoder->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        if (decoder->map != MAP_0F)
            byte = cursor_u8(&decoder->bytes);
    }
    decoder->opcode = byte;
}

static int64_t read_signed(struct cursor *bytes, unsigned size)
{
    uint64_t sign = UINT64_C(1) << (8 * size - 1) % 64;
    return (int64_t)((cursor_uint(bytes, size) ^ sign) - sign);
}

static void read_modrm(struct decoder *decoder)
{
    unsigned modrm = cursor_u8(&decoder->bytes);
    unsigned mod = modrm >> 6;
    decoder->reg = extended(decoder, modrm >> 3, REX_R);
    decoder->rm = extended(decoder, modrm, REX_B);
    decoder->operand = register_operand(decoder->rm);
    if (mod == 3)
        return;

    unsigned offset_size = mod == 1 ? 1 : 2 * mod;
    bool is_plain = !decoder->is_displaced;
    if ((modrm & 7) == 4) {
        unsigned sib = cursor_u8(&decoder->bytes);
        bool has_base = mod || (sib & 7) != 5;
        decoder->operand.base = register_of(extended(decoder, sib, REX_B));
        is_plain &= has_base && extended(decoder, sib >> 3, REX_X) == 4;
        offset_size = has_base ? offset_size : 4;
    } else if (mod == 0 && (modrm & 7) == 5) {
        decoder->operand.base = REGISTER_PC;
        offset_size = 4;
    }
    decoder->operand.kind = is_plain ? OPERAND_MEMORY : OPERAND_OTHER;
    decoder->operand.offset = (int32_t)read_signed(&decoder->bytes, offset_size);
}

static char form_of(const struct decoder *decoder)
{
    unsigned opcode = decoder->opcode;
    switch (decoder->map) {
    case MAP_ONE_BYTE:
        return one_byte_forms[opcode];
    case MAP_0F:
        /* Under VEX, the rows of cmov and setcc hold the instructions for masks. */
        if (decoder->is_vector && (opcode >> 4 == 4 || opcode >> 4 == 9))
            return opcode == 0x93 ? 'r' : 'm';
        if (opcode == 0x7e && decoder->is_repeated)
            return 'm';
        return two_byte_forms[opcode];
    case MAP_0F38:
        return opcode >= 0xf0 ? 'r' : 'm';
    case MAP_0F3A:
        if (opcode >= 0x14 && opcode <= 0x17)
            return 'w';
        return opcode == 0xf0 ? 'r' : opcode >> 2 == 0x60 >> 2 ? 'i' : 'm';
    default:
        return '!';
    }
}

static unsigned one_byte_immediate_size(const struct decoder *decoder)
{
    unsigned opcode = decoder->opcode;
    unsigned word = decoder->is_short ? 2 : 4;
    if (opcode < 0x40)
        return (opcode & 7) == 4 ? 1 : (opcode & 7) == 5 ? word : 0;
    if (opcode >> 4 == 7 || opcode >> 3 == 0xb0 >> 3 ||
        strchr("\x6a\x6b\x80\x83\xa8\xc0\xc1\xc6\xe0\xe1\xe2\xe3\xeb", (int)opcode))
        return 1;
    if (opcode >> 3 == 0xb8 >> 3)
        return decoder->rex & REX_W ? 8 : word;
    if (opcode >> 2 == 0xa0 >> 2)
        return 8;
    if (opcode == 0xf6 || opcode == 0xf7)
        return (decoder->reg & 7) > 1 ? 0 : opcode == 0xf6 ? 1 : word;
    if (opcode == 0xe8 || opcode == 0xe9)
        return 4;
    return strchr("\x68\x69\x81\xa9\xc7", (int)opcode) ? word : 0;
}

static unsigned immediate_size(const struct decoder *decoder)
{
    if (decoder->map == MAP_ONE_BYTE)
        return one_byte_immediate_size(decoder);
    if (decoder->map != MAP_0F || !decoder->opcode)
        return decoder->map == MAP_0F3A;
    if (decoder->opcode >> 4 == 8)
        return 4;
    return strchr("\x70\x71\x72\x73\xa4\xac\xba\xc2\xc4\xc5\xc6", (int)decoder->opcode) != NULL;
}

static uint32_t bit_of(const struct decoder *decoder, unsigned number, bool is_byte)
{
    /* Without REX, the bytes 4 to 7 are ah, ch, dh and bh. */
    return 1U << register_of(is_byte && !decoder->rex ? number & 3 : number);
}

static uint32_t changed_by(const struct decoder *decoder, char form)
{
    bool is_byte = form == 'R' || form == 'W';
    uint32_t reg = bit_of(decoder, decoder->reg, is_byte);
    uint32_t rm =
        decoder->operand.kind == OPERAND_REGISTER ? bit_of(decoder, decoder->rm, is_byte) : 0;
    switch (form) {
    case 's':
    case 'i':
        return SCRATCH |
               (decoder->map == MAP_0F && decoder->opcode == 0xa2 ? 1U << REGISTER_RBX : 0);
    case 'o':
        return SCRATCH | bit_of(decoder, extended(decoder, decoder->opcode, REX_B),
                                decoder->map == MAP_ONE_BYTE && decoder->opcode >> 3 == 0xb0 >> 3);
    case 'r':
    case 'R':
        /* mulx and the blsr family also write the register of their prefix. */
        if (decoder->map == MAP_0F38 && decoder->is_vector && decoder->opcode == 0xf3)
            return bit_of(decoder, decoder->third, false);
        if (decoder->map == MAP_0F38 && decoder->is_vector && decoder->opcode == 0xf6)
            return reg | bit_of(decoder, decoder->third, false);
        return reg;
    case 'w':
    case 'W':
        return rm;
    case 'x':
        return reg | rm | SCRATCH;
    default:
        return 0;
    }
}

static void classify_arithmetic(const struct decoder *decoder, struct instruction *instruction)
{
    unsigned which = decoder->reg & 7;
    if (which == 7) {
        instruction->changed = 0;
    } else if (decoder->opcode != 0x80 && decoder->rex & REX_W &&
               decoder->operand.kind == OPERAND_REGISTER &&
               (which == 0 || which == 4 || which == 5)) {
        instruction->operation = which == 4 ? OPERATION_AND : OPERATION_ADD;
        instruction->immediate = which == 5 ? -instruction->immediate : instruction->immediate;
    }
}

static enum operation operation_of(const struct decoder *decoder)
{
    static const enum operation group_ff[8] = {OPERATION_OTHER, OPERATION_OTHER, OPERATION_CALL,
                                               OPERATION_STOP,  OPERATION_JUMP,  OPERATION_STOP,
                                               OPERATION_PUSH,  OPERATION_STOP};
    switch (decoder->opcode) {
    case 0x00:
        /* Zeros are memory that holds no code yet. */
        return decoder->operand.kind == OPERAND_MEMORY && !decoder->reg && !decoder->rm &&
                       !decoder->operand.offset
                   ? OPERATION_STOP
                   : OPERATION_OTHER;
    case 0x50 ... 0x57:
    case 0x68:
    case 0x6a:
    case 0x9c:
        return decoder->is_short ? OPERATION_STOP : OPERATION_PUSH;
    case 0x58 ... 0x5f:
    case 0x8f:
    case 0x9d:
        /* With other fields, 8F opens an instruction of AMD's XOP. */
        return decoder->is_short || decoder->reg ? OPERATION_STOP : OPERATION_POP;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return OPERATION_BRANCH;
    case 0x89:
    case 0x8b:
        return decoder->rex & REX_W ? OPERATION_MOVE : OPERATION_OTHER;
    case 0x8d:
        return decoder->rex & REX_W ? OPERATION_LEA : OPERATION_OTHER;
    case 0xc3:
        return OPERATION_RETURN;
    case 0xc9:
        return OPERATION_LEAVE;
    case 0xe8:
        return OPERATION_CALL;
    case 0xe9:
    case 0xeb:
        return OPERATION_JUMP;
    case 0xff:
        return group_ff[decoder->reg & 7];
    default:
        return OPERATION_OTHER;
    }
}

static void classify(const struct decoder *decoder, struct instruction *instruction)
{
    unsigned opcode = decoder->opcode;
    instruction->operation = operation_of(decoder);
    instruction->source = instruction->target = decoder->operand;
    if (opcode >> 4 == 5) {
        instruction->source = instruction->target =
            register_operand(extended(decoder, opcode, REX_B));
    } else if (opcode == 0x89) {
        instruction->source = register_operand(decoder->reg);
    } else if (opcode == 0x8b || opcode == 0x8d) {
        instruction->target = register_operand(decoder->reg);
    } else if (opcode >> 2 == 0x80 >> 2) {
        classify_arithmetic(decoder, instruction);
    } else if ((opcode == 0xf6 || opcode == 0xf7) && (decoder->reg & 6) != 2) {
        instruction->changed = decoder->reg & 4 ? SCRATCH : 0;
    }
}

struct instruction instruction_decode(const uint8_t *bytes, size_t size)
{
    struct decoder decoder = {.bytes = cursor_over(bytes, MIN_OF(size, INSTRUCTION_MOST_BYTES))};
    read_opcode(&decoder);
    char form = form_of(&decoder);
    if (form == '!')
        return (struct instruction){.operation = OPERATION_STOP};
    if (form != '.' && form != 's' && form != 'o')
        read_modrm(&decoder);

    struct instruction instruction = {.operation = OPERATION_OTHER};
    instruction.immediate = read_signed(&decoder.bytes, immediate_size(&decoder));
    instruction.changed = changed_by(&decoder, form);
    instruction.length = (unsigned)decoder.bytes.offset;
    if (decoder.bytes.failed)
        instruction.operation = OPERATION_STOP;
    else if (decoder.map == MAP_ONE_BYTE)
        classify(&decoder, &instruction);
    else if (decoder.map == MAP_0F && decoder.opcode >> 4 == 8)
        instruction.operation = OPERATION_BRANCH;
    return instruction;
}
