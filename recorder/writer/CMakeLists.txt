add_library(recorder_writer STATIC
  batch.c
  binary_store.c
  epoch.c
  gdb_jit.c
  jit_names.c
  jitdump.c
  greenlet_root.c
  heap_log.c
  kernel_symbols.c
  rows.c
  output.c
  perf_map.c
  process.c
  python_jit.c
  recording.c
  resident_log.c
  source_witness.c
  stack_builder.c
  symbol_list.c
  task_log.c
  wait_chunk.c
  writer.c)
target_link_libraries(recorder_writer
  PUBLIC recorder_event recorder_unwind formats_object formats_raw
  PRIVATE recorder_kernel_names recorder_merge)

if(WIN32)
  target_sources(recorder_writer PRIVATE windows/disk.c windows/host.c windows/source_access.c)
  target_link_libraries(recorder_writer PRIVATE recorder_os bcrypt)
else()
  target_sources(recorder_writer PRIVATE linux/host.c linux/source_access.c posix/disk.c)
  target_link_libraries(recorder_writer PRIVATE recorder_procfs)
endif()
