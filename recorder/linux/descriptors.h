/* How each of rec's processes gives up the descriptors that it should not keep open. */
#pragma once

enum {
    DESCRIPTORS_INHERITED = 1, /* Those that exec would pass on. */
    DESCRIPTORS_OWN = 2,
};

/* Closes each descriptor of these kinds above standard error, but `keep`. */
void descriptors_close(int keep, unsigned kinds);

/* Points a standard stream at /dev/null. */
void descriptors_discard_stream(int fd);
