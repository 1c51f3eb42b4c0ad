/* The identity of an ELF file that has no build id. docs/raw-format.md defines it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "formats/base/cleanup.h"

#define CONTENT_ID_SIZE 12

/* False if the file cannot be read. */
MUST_USE bool content_id_compute(int fd, uint64_t file_size, uint8_t id_ret[CONTENT_ID_SIZE]);
