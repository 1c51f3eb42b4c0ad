/* profile->source maps a file and a line to the id of its text. Line 0 holds a file's reason. */
#include "formats/profile/source.h"

static uint64_t key_of(uint32_t file, uint32_t line)
{
    return (uint64_t)file << 32 | line;
}

static const char *find(const struct profile *profile, uint32_t file, uint32_t line)
{
    const uint64_t *text = map_find(&profile->source, key_of(file, line));
    return text ? profile_text(profile, (uint32_t)*text) : NULL;
}

static void put(struct profile *profile, uint32_t file, uint32_t line, const char *text)
{
    uint32_t id = profile_add_text(profile, text);
    profile->failed |= !map_put(&profile->source, key_of(file, line), id);
}

void source_add_line(struct profile *profile, uint32_t file, uint32_t line, const char *text)
{
    const char *known = find(profile, file, line);
    if (!known && line)
        put(profile, file, line, text);
    else if (line && strcmp(known, text) != 0)
        source_withhold(profile, file, "the recordings have different versions of the file");
}

void source_withhold(struct profile *profile, uint32_t file, const char *reason)
{
    if (!source_reason(profile, file))
        put(profile, file, 0, reason);
}

const char *source_line(const struct profile *profile, uint32_t file, uint32_t line)
{
    return source_reason(profile, file) ? NULL : find(profile, file, line);
}

const char *source_reason(const struct profile *profile, uint32_t file)
{
    return find(profile, file, 0);
}

static int compare_places(const void *first, const void *second)
{
    const struct source_place *a = first;
    const struct source_place *b = second;
    return a->file != b->file ? compare_ids(&a->file, &b->file) : compare_ids(&a->line, &b->line);
}

bool source_list_lines(const struct profile *profile, source_place_vector *places_ret)
{
    map_for_each (entry, &profile->source) {
        struct source_place place = {(uint32_t)(entry->key >> 32), (uint32_t)entry->key};
        if (!source_reason(profile, place.file) && !vector_append(places_ret, place))
            return false;
    }
    vector_sort(places_ret, compare_places);
    return true;
}
