# The library is linked against no C library, so that one build serves glibc and musl. Before glibc
# 2.34, dlsym is in libdl.so.2, and musl answers to that name too: this empty one only lends it.
file(CONFIGURE OUTPUT empty.c CONTENT "typedef int nothing;\n")
add_library(preload_libdl SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
set_target_properties(preload_libdl PROPERTIES OUTPUT_NAME dl SOVERSION 2)

add_library(preload MODULE allocators.c counter.c exec.c handover.c loadable.c python.c)
target_link_libraries(preload PRIVATE preload_libdl)
set_target_properties(preload PROPERTIES SKIP_BUILD_RPATH ON)
# Whatever the build's flags, it runs in programs that have no sanitizer's or compiler's runtime.
foreach(target preload preload_libdl)
  target_compile_options(${target} PRIVATE
    -O2 -fno-sanitize=all -fno-lto -fno-builtin -fno-plt -fno-stack-protector
    -fasynchronous-unwind-tables -fvisibility=hidden -Wp,-U_FORTIFY_SOURCE -U_FILE_OFFSET_BITS
    $<$<STREQUAL:${RAWPROF_ARCH},aarch64>:-mno-outline-atomics>)
  target_link_options(${target} PRIVATE
    -nostdlib -fno-sanitize=all
    LINKER:--strip-debug,--no-as-needed,--eh-frame-hdr,--build-id,-z,now,-z,noexecstack)
endforeach()

add_library(recorder_heap_link STATIC ../heap_link.c loadable.c)
add_dependencies(recorder_heap_link preload)
set(library ${CMAKE_CURRENT_BINARY_DIR}/libpreload.so)
set_source_files_properties(../heap_link.c PROPERTIES
  OBJECT_DEPENDS ${library} COMPILE_DEFINITIONS PRELOAD_LIBRARY="${library}")
target_link_libraries(recorder_heap_link PUBLIC recorder_os PRIVATE Threads::Threads)
