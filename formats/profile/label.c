#include "formats/profile/label.h"

#include <stdio.h>

#include "formats/base/duration.h"
#include "formats/base/text.h"

enum {
    MAX_COMMAND_BYTES = 500
};

const char *label_place(const struct profile *profile, uint32_t frame_id)
{
    struct profile_frame frame = profile_frame(profile, frame_id);
    struct profile_function function = profile_function(profile, frame.function);
    if (function.kind == FUNCTION_UNNAMED)
        return "";
    if (frame.file)
        return profile_text(profile, frame.file);
    return text_base_name(profile_text(profile, profile_module(profile, function.module).path));
}

static void put_name_and_place(struct buffer *out, const struct profile *profile, uint32_t frame,
                               uint32_t line)
{
    uint32_t function = profile_frame(profile, frame).function;
    buffer_put_string(out, profile_text(profile, profile_function(profile, function).name));
    const char *place = label_place(profile, frame);
    if (*place && line)
        buffer_printf(out, " (%s:%u)", place, line);
    else if (*place)
        buffer_printf(out, " (%s)", place);
}

void label_put_frame(struct buffer *out, const struct profile *profile, uint32_t frame)
{
    put_name_and_place(out, profile, frame, profile_frame(profile, frame).line);
}

void label_put_function(struct buffer *out, const struct profile *profile, uint32_t frame)
{
    struct profile_function function =
        profile_function(profile, profile_frame(profile, frame).function);
    put_name_and_place(out, profile, frame,
                       function.kind == FUNCTION_PYTHON ? function.first_line : 0);
}

void label_put_lineless(struct buffer *out, const struct profile *profile, uint32_t frame)
{
    put_name_and_place(out, profile, frame, 0);
}

enum category category_of(const struct profile *profile, uint32_t frame_id)
{
    struct profile_frame frame = profile_frame(profile, frame_id);
    switch (profile_function(profile, frame.function).kind) {
    case FUNCTION_PYTHON:
        return CATEGORY_PYTHON;
    case FUNCTION_KERNEL:
        return CATEGORY_KERNEL;
    case FUNCTION_MARKER:
        return CATEGORY_OTHER;
    default:
        return frame.is_inlined ? CATEGORY_INLINED : CATEGORY_NATIVE;
    }
}

const char *label_category(enum category category)
{
    static const char *const names[] = {"Python", "Native", "Inlined", "Kernel", "Other"};
    return names[category];
}

void label_put_thread(struct buffer *out, const struct profile *profile, uint32_t thread_id)
{
    struct profile_thread thread = profile_thread(profile, thread_id);
    if (thread.lane)
        buffer_put_string(out, "task");
    else
        buffer_printf(out, "thread (%u)", thread.tid);
    buffer_printf(out, "%s%s", thread.name ? ": " : "", profile_text(profile, thread.name));
}

/* A command can be megabytes long, and folded stacks repeat it on every line. */
void label_put_command(struct buffer *out, const char *command)
{
    size_t size = strnlen(command, MAX_COMMAND_BYTES);
    while ((command[size] & 0xc0) == 0x80)
        size--;
    buffer_put(out, command, size);
    buffer_put_string(out, command[size] ? "..." : "");
}

void label_put_process(struct buffer *out, const struct profile *profile, uint32_t process_id)
{
    struct profile_process process = profile_process(profile, process_id);
    buffer_printf(out, "process %u:\"", process.pid);
    label_put_command(out, profile_text(profile, process.command));
    buffer_put_u8(out, '"');
}

void label_put_title(struct buffer *out, const struct profile *profile)
{
    label_put_command(out, profile->command ? profile_text(profile, profile->command) : "rawprof");
    if (profile->recording_count > 1)
        buffer_printf(out, " (%zu recordings)", profile->recording_count);
}

const char *label_mode(enum profile_mode mode)
{
    static const char *const names[] = {
        [MODE_CPU] = "CPU time",
        [MODE_WALL] = "wall time",
        [MODE_GIL] = "time holding the GIL",
        [MODE_TASK] = "task time",
        [MODE_PEAK] = "memory at the peak",
        [MODE_LEAKS] = "memory left at the end",
        [MODE_ALLOCATED] = "memory allocated",
    };
    return names[mode];
}

struct time_label label_time(uint64_t ns)
{
    static const struct {
        const char *name;
        uint64_t ns;
        double limit;
    } units[] = {
        {"us", NS_PER_US, 999.5},
        {"ms", NS_PER_MS, 999.5},
        {"s", NS_PER_S, 9999.5},
        {"h", 3600 * NS_PER_S, 1e9},
    };
    struct time_label label = {"0"};
    for (size_t i = 0; ns && i < ARRAY_COUNT(units); i++) {
        double value = (double)ns / (double)units[i].ns;
        if (value < units[i].limit) {
            int decimals = i == 0 ? 0 : (value < 9.995) + (value < 99.95);
            snprintf(label.text, sizeof(label.text), "%.*f%s", decimals, value, units[i].name);
            break;
        }
    }
    return label;
}

struct time_label label_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5 && unit + 1 < ARRAY_COUNT(units); unit++)
        value /= 1000;
    int decimals = unit == 0 ? 0 : (value < 9.995) + (value < 99.95);
    struct time_label label = {"0"};
    if (bytes)
        snprintf(label.text, sizeof(label.text), "%.*f%s", decimals, value, units[unit]);
    return label;
}

struct time_label label_amount(enum profile_mode mode, uint64_t amount)
{
    return mode_counts_bytes(mode) ? label_bytes(amount) : label_time(amount);
}
