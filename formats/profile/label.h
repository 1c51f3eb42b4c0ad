/* How the parts of a profile are spelled for people, the same in every format. */
#pragma once

#include "formats/profile/profile.h"

/* The frame's file, else its module's name, else "". Borrowed from the profile. */
const char *label_place(const struct profile *profile, uint32_t frame);

/* `name (file:line)`, `name (file)`, `name (module)` or the bare name. */
void label_put_frame(struct buffer *out, const struct profile *profile, uint32_t frame);

/* The same, with the first line of a Python function in place of the frame's line. */
void label_put_function(struct buffer *out, const struct profile *profile, uint32_t frame);

/* The same without any line. */
void label_put_lineless(struct buffer *out, const struct profile *profile, uint32_t frame);

/* What kind of code a frame is, for the formats that tell it by colour. */
enum category {
    CATEGORY_PYTHON,
    CATEGORY_NATIVE,
    CATEGORY_INLINED,
    CATEGORY_KERNEL,
    CATEGORY_OTHER,
    CATEGORY_COUNT,
};

enum category category_of(const struct profile *profile, uint32_t frame);
const char *label_category(enum category category);

/* `thread (TID): NAME` */
void label_put_thread(struct buffer *out, const struct profile *profile, uint32_t thread);

/* Its first few hundred bytes. */
void label_put_command(struct buffer *out, const char *command);

/* `process PID:"COMMAND"` */
void label_put_process(struct buffer *out, const struct profile *profile, uint32_t process);

/* What was recorded: the command, and how many recordings were merged. */
void label_put_title(struct buffer *out, const struct profile *profile);

/* "CPU time" and the like. */
const char *label_mode(enum profile_mode mode);

struct time_label {
    char text[24];
};

/* Three or four digits and a unit, such as "12.5ms" or "3.20s". */
struct time_label label_time(uint64_t ns);

/* The same for bytes, in powers of 1,000: "12.5MB". */
struct time_label label_bytes(uint64_t bytes);

/* Whichever of the two the mode counts. */
struct time_label label_amount(enum profile_mode mode, uint64_t amount);
