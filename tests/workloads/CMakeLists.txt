# The tests compile these themselves, each with the flags that it needs. Listing them here puts
# them under the warnings and the linters.
file(GLOB workload_sources CONFIGURE_DEPENDS *.c harm/*.c memory/*.c
  ${PROJECT_SOURCE_DIR}/samples/*.c)
if(NOT RAWPROF_ARCH STREQUAL x86_64)
  list(FILTER workload_sources EXCLUDE REGEX /needs_tables.c)
endif()
add_library(workloads OBJECT ${workload_sources})
