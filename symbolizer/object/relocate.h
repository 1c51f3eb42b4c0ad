/* The relocatable ELF objects that JITs publish. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/*
 * Makes a 64-bit object, whose section headers say where it was loaded, read like a linked
 * file: symbols get run-time addresses, and so does the debug information.
 */
void relocate_object(uint8_t *bytes, size_t size);
