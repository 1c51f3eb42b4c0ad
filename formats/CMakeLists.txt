rawprof_dependency(zlib HEADER zlib.h LIBRARY z PACKAGE zlib1g-dev)
rawprof_dependency(zstd HEADER zstd.h LIBRARY zstd PACKAGE libzstd-dev)

add_subdirectory(base)
add_subdirectory(export)
add_subdirectory(index)
add_subdirectory(object)
add_subdirectory(profile)
add_subdirectory(raw)
