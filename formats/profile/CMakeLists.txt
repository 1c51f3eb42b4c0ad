add_library(formats_profile STATIC
  call_tree.c
  function_table.c
  label.c
  profile.c
  source.c
  timeline.c
  tree.c)
target_link_libraries(formats_profile PUBLIC formats_index_reader)
