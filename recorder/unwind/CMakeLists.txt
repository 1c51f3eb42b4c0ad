add_library(recorder_unwind STATIC
  frame_rule.c
  mapping.c
  rule_cache.c
  unwinder.c
  ${RAWPROF_ARCH}/idioms.c
  ${RAWPROF_ARCH}/link_register.c
  ${RAWPROF_ARCH}/python_trace.c
  ${RAWPROF_ARCH}/trace.c)
target_link_libraries(recorder_unwind PUBLIC formats_base schema_raw)

if(RAWPROF_ARCH STREQUAL x86_64)
  target_sources(recorder_unwind PRIVATE x86_64/instruction.c)
  # Built on Linux too, so that its tests also run under the sanitizers.
  add_library(recorder_pdata STATIC pe/pdata.c)
  target_link_libraries(recorder_pdata PUBLIC formats_object)
endif()

if(WIN32)
  target_sources(recorder_unwind PRIVATE pe/module.c windows/target.c)
  target_link_libraries(recorder_unwind PRIVATE recorder_pdata)
else()
  rawprof_dependency(elf HEADER libelf.h LIBRARY elf PACKAGE libelf-dev)
  rawprof_dependency(dw HEADER elfutils/libdw.h LIBRARY dw PACKAGE libdw-dev)
  target_sources(recorder_unwind PRIVATE
    elf/cfi_guard.c
    elf/cfi_rule.c
    elf/debug_frame.c
    elf/eh_frame.c
    elf/image.c
    elf/module.c
    linux/target.c)
  target_link_libraries(recorder_unwind PRIVATE formats_object recorder_privilege recorder_procfs
                        dep::dw dep::elf)
endif()
