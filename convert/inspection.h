/* What `rec --once` found of a thread, beyond its stack. */
#pragma once

#include "convert/importer.h"

/* Fills the sighting's wait and variables, if the index has them. `activity` is the sample's. */
void inspection_import(struct importer *importer, const struct index_sample *sample,
                       struct activity activity, struct sighting *sighting);
