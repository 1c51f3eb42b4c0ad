add_library(recorder_sampler STATIC
  channel.c
  probed.c
  roster.c
  round.c
  sampler.c
  snapshot.c)
target_link_libraries(recorder_sampler PUBLIC recorder_event recorder_python recorder_space
                      recorder_os recorder_probe)
