/* Built twice, with -DWORK= two names of one length: libraries that fit the same addresses. */
#ifndef WORK
#define WORK work_in_a
#endif

void WORK(void (*callback)(void));

void WORK(void (*callback)(void))
{
    for (volatile int left = 300000; left > 0; left--) {
    }
    callback();
    __asm__ volatile(""); /* Keeps the call from becoming a jump. */
}
