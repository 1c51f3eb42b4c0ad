/* PE images for x86-64, on any system. */
#pragma once

#include "formats/object/pe.h"
#include "symbolizer/object/object.h"

extern const struct object_format pe_format;

/* Borrowed from the object. Null if it is of another format. */
const struct pe_image *object_pe_image(const struct object *object);
