// Truth: of 65, 66 and 67 MiB from new, the second is deleted. 68 MiB come from malloc.
#include <cstdlib>
#include <new>

char *volatile last;

int main()
{
    last = new char[65 << 20];
    last = new (std::nothrow) char[66 << 20];
    delete[] last;
    last = new (std::align_val_t(4096)) char[67 << 20];
    last = static_cast<char *>(std::malloc(68 << 20));
}
