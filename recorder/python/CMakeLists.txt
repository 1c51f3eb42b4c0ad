add_library(recorder_merge STATIC merge.c)
target_link_libraries(recorder_merge PUBLIC formats_base)
