/*
 * Truth: a program with wild pointers. It writes random messages over the memory that it shares
 * with rec, some of them nearly sound. It waits until rec has taken them all.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/linux/preload/board.h"

static struct board *find_board(void)
{
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (maps && fgets(line, sizeof(line), maps)) {
        if (strstr(line, "rawprof-board"))
            return (struct board *)strtoul(line, NULL, 16);
    }
    exit(1);
}

static uint64_t draw(void)
{
    static uint64_t bits = 1;
    bits ^= bits << 13;
    bits ^= bits >> 7;
    bits ^= bits << 17;
    return bits;
}

/* Small, huge, or an address in this program. */
static uint64_t draw_word(void)
{
    uint64_t choices[] = {draw(), draw() >> draw() % 64, -(draw() % 256), (uintptr_t)&draw,
                          (uintptr_t)__builtin_frame_address(0) + draw() % 512};
    return choices[draw() % 5];
}

int main(void)
{
    struct board *board = find_board();
    volatile uint64_t proof = 0;
    for (unsigned round = 0; round < 5; round++) {
        for (unsigned slot = 0; slot < BOARD_SLOTS; slot++) {
            struct heap_message *message = &board->slots[slot].message;
            *message = (struct heap_message){
                .kind = draw() % 4 ? draw() % HEAP_FINISHED : draw() | 8,
                .pid = (uint32_t)getpid(),
                .address = draw_word(),
                .size = draw() % 2 ? draw() % 100000 : draw() | UINT64_C(1) << 60,
                .tid = (uint32_t)getpid(),
                .allocator = draw() % 4,
                .interval = draw_word(),
                .pc = draw_word(),
                .frame_pointer = draw_word(),
                .stack_pointer = draw() % 2 ? (uintptr_t)&proof : draw_word(),
            };
            board->slots[slot].holder = (uint32_t)draw();
        }
        for (unsigned word = 0; word < BOARD_SLOTS / 64; word++)
            board->posted[word] = UINT64_MAX;
        board_ring(board);
        for (unsigned slot = 0; slot < BOARD_SLOTS; slot++) {
            while (board->slots[slot].holder)
                usleep(1000);
        }
    }
    return 0;
}
