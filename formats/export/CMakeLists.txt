rawprof_embed(flamegraph_script flamegraph.js)

add_library(formats_export STATIC
  calls.c
  flamegraph.c
  folded.c
  gecko.c
  gzip.c
  hang.c
  heap_lists.c
  lines.c
  memory_notes.c
  memory_summary.c
  pen.c
  pprof.c
  remarks.c
  screen.c
  sink.c
  speedscope.c
  stacks.c
  stall_list.c
  summary.c
  task_tree.c
  top.c)
target_link_libraries(formats_export PUBLIC formats_profile
                      PRIVATE flamegraph_script schema_pprof dep::zlib m)

add_subdirectory(html)
