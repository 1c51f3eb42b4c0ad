rawprof_embed(flamegraph_script flamegraph.js)

add_library(formats_export STATIC
  flamegraph.c
  folded.c
  gecko.c
  gzip.c
  pprof.c
  sink.c
  speedscope.c
  stacks.c
  top.c)
target_link_libraries(formats_export PUBLIC formats_profile
                      PRIVATE flamegraph_script schema_pprof dep::zlib m)
