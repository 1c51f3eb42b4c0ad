rawprof_dependency(elf HEADER gelf.h LIBRARY elf PACKAGE libelf-dev)
find_package(Threads REQUIRED)

add_library(recorder_kernel STATIC descriptors.c kernel.c ${RAWPROF_ARCH}/kernel.c)
target_link_libraries(recorder_kernel PUBLIC formats_base)

add_library(recorder_procfs STATIC procfs.c)
target_link_libraries(recorder_procfs PUBLIC recorder_kernel)

add_library(recorder_os STATIC
  ../arch/linux/${RAWPROF_ARCH}.c
  ${RAWPROF_ARCH}/landing.c
  discovery.c
  file_tables.c
  link.c
  link_sampler.c
  loaded_elf.c
  maps.c
  process.c
  quota.c
  refusal.c
  relay.c
  remainder.c
  resident.c
  stack_top.c
  system_call.c
  thread.c
  tracer.c
  tracker.c
  wait.c
  wait_files.c)
target_link_libraries(recorder_os PUBLIC recorder_procfs PRIVATE formats_object recorder_privilege
                      dep::elf Threads::Threads)

add_subdirectory(bpf)
add_subdirectory(preload)
