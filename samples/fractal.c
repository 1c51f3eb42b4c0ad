/* The C half of fractal.py, which loads it with ctypes. */
#include <stdint.h>
#include <stdlib.h>

typedef void row_callback(const uint16_t *counts);

int render_rows(double centre_x, double centre_y, double span, int size, int limit,
                row_callback *on_row);

static inline int escape_count(double start_x, double start_y, int limit)
{
    double x = 0;
    double y = 0;
    int count = 0;
    for (; count < limit && x * x + y * y < 4; count++) {
        const double next_x = x * x - y * y + start_x;
        y = 2 * x * y + start_y;
        x = next_x;
    }
    return count;
}

static void scan_row(double left, double y, double step, int size, int limit, uint16_t *counts)
{
    for (int column = 0; column < size; column++)
        counts[column] = (uint16_t)escape_count(left + column * step, y, limit);
}

/* Computes a square of the Mandelbrot set, and hands each row to Python. Returns 0, or -1. */
int render_rows(double centre_x, double centre_y, double span, int size, int limit,
                row_callback *on_row)
{
    uint16_t *counts = calloc((size_t)size, sizeof(*counts));
    if (!counts)
        return -1;
    const double step = span / size;
    for (int row = 0; row < size; row++) {
        scan_row(centre_x - span / 2, centre_y + span / 2 - row * step, step, size, limit, counts);
        on_row(counts);
    }
    free(counts);
    return 0;
}
