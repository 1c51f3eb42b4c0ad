rawprof_dependency(elf HEADER gelf.h LIBRARY elf PACKAGE libelf-dev)
find_package(Threads REQUIRED)

add_library(recorder_os STATIC
  clock.c
  command.c
  discovery.c
  link.c
  loaded_elf.c
  maps.c
  process.c
  procfs.c
  refusal.c
  relay.c
  remainder.c
  system_call.c
  thread.c
  tracee.c
  tracker.c)
target_link_libraries(recorder_os PUBLIC formats_base PRIVATE dep::elf Threads::Threads)

add_subdirectory(bpf)
