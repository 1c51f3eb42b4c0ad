add_library(recorder_sampler STATIC
  channel.c
  heap_blind_spots.c
  heap_books.c
  heap_round.c
  inspector.c
  roster.c
  round.c
  sampler.c
  task_round.c)
target_link_libraries(recorder_sampler PUBLIC recorder_core recorder_capture recorder_heap_link)
