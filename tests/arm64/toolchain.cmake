# Cross-builds for aarch64 Linux, against what `tests/setup/install.sh arm64` has unpacked.
# Name that folder in RAWPROF_ARM64_ROOT, and build with RAWPROF_STATIC.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

list(APPEND CMAKE_TRY_COMPILE_PLATFORM_VARIABLES RAWPROF_ARM64_ROOT)
set(CMAKE_SYSROOT ${RAWPROF_ARM64_ROOT})
set(CMAKE_LIBRARY_ARCHITECTURE aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)

# Debian has no archive of this one.
set(cmocka_LIBRARY ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/libcmocka.so CACHE FILEPATH "")
