add_library(formats_profile STATIC
  activity.c
  call_tree.c
  estimate.c
  function_table.c
  heap.c
  heap_totals.c
  hotspots.c
  label.c
  lasting.c
  profile.c
  resident.c
  source.c
  stalls.c
  stretches.c
  timeline.c
  tree.c)
target_link_libraries(formats_profile PUBLIC formats_index_reader PRIVATE m)
