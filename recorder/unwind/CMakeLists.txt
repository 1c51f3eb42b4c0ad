add_library(recorder_unwind STATIC
  frame_rule.c
  mapping.c
  rule_cache.c
  unwinder.c
  x86_64/idioms.c
  x86_64/instruction.c
  x86_64/python_trace.c
  x86_64/trace.c)
target_link_libraries(recorder_unwind PUBLIC formats_base schema_raw)

# Built everywhere, so that its tests also run under the sanitizers.
add_library(recorder_pdata STATIC pe/pdata.c)
target_link_libraries(recorder_pdata PUBLIC formats_object)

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
