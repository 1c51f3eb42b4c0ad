/*
 * What the recorder knows of the processor. CMake names the header that defines:
 *
 *   ARCH_NAME, ARCH_ELF_MACHINE
 *   ARCH_PAGE_SIZE          The smallest page. Memory is readable, or not, in multiples of it.
 * Where the real size matters, ask the system. ARCH_RED_ZONE           Code may keep data this far
 * below the stack pointer. enum arch_register      By their DWARF numbers, with REGISTER_COUNT and
 * the roles REGISTER_FRAME, REGISTER_STACK, REGISTER_PC and REGISTER_RETURN. The last is the column
 * of unwind tables that gives the caller's pc. REGISTERS_PRESERVED     What a function leaves
 * alone. ARCH_SAVED_SLOT(number) Which word of Linux's struct pt_regs holds the register, among its
 *                           first ARCH_SAVED_WORDS.
 *   ARCH_PLAIN_ADDRESS(a)   A return address without its signature.
 *   ARCH_PTHREAD_TID_OFFSETS  Where the kernel's id may stand in a struct pthread.
 *   ARCH_GLIBC_ROBUST_LIST  Where the head of the list of robust mutexes stands in glibc's.
 *   ARCH_LINUX_CALLS        Enumerators for linux/calls.h.
 */
#pragma once

#include <stdint.h>

#define REGISTER_BIT(number) (UINT64_C(1) << (number))

#include RAWPROF_ARCH_HEADER

#define REGISTERS_ALL (REGISTER_BIT(REGISTER_COUNT) - 1)
#define ARCH_HAS_LINK_REGISTER (REGISTER_RETURN != REGISTER_PC)

struct registers {
    uint64_t values[REGISTER_COUNT];
    uint64_t known; /* Bit N is set if values[N] holds. A sleeper gives only its stack and pc. */
};
