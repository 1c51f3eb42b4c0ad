// Throws through deep stacks in two threads. Known answer: it prints "caught 20000 unwound 200000".
#include <atomic>
#include <cstdio>
#include <stdexcept>
#include <thread>

static std::atomic<long> caught, unwound;

struct guard {
    ~guard()
    {
        unwound++;
    }
};

[[gnu::noinline]] static void descend(int depth)
{
    guard counted;
    if (depth == 1)
        throw std::runtime_error("bottom");
    descend(depth - 1);
}

static void throw_many()
{
    for (int i = 0; i < 10000; i++) {
        try {
            descend(10);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
}

int main()
{
    std::thread other(throw_many);
    throw_many();
    other.join();
    std::printf("caught %ld unwound %ld\n", caught.load(), unwound.load());
}
