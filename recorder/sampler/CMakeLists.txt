add_library(recorder_memory_view STATIC memory_view.c)
target_link_libraries(recorder_memory_view PUBLIC formats_base)

add_library(recorder_sampler STATIC
  channel.c
  code_map.c
  probed.c
  roster.c
  round.c
  sampler.c
  snapshot.c)
target_link_libraries(recorder_sampler PUBLIC recorder_event recorder_python recorder_memory_view
                      recorder_os recorder_probe)
