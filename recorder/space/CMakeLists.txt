# Whoever links these supplies recorder/os.h.
add_library(recorder_memory_view STATIC memory_view.c)
target_link_libraries(recorder_memory_view PUBLIC formats_base)

add_library(recorder_space STATIC code_map.c)
target_link_libraries(recorder_space PUBLIC recorder_event recorder_memory_view)
