add_library(recorder_event STATIC event.c)
target_link_libraries(recorder_event PUBLIC formats_base)

string(TOLOWER ${CMAKE_SYSTEM_NAME} system)
add_subdirectory(${system})
add_subdirectory(python)
add_subdirectory(unwind)
add_subdirectory(writer)
add_subdirectory(sampler)

if(NOT TARGET recorder_probe)
  add_library(recorder_probe STATIC no_probe.c)
  target_link_libraries(recorder_probe PUBLIC formats_base)
  add_library(recorder_kernel_names STATIC no_kernel_names.c)
  target_link_libraries(recorder_kernel_names PUBLIC formats_base)
endif()

add_executable(rec main.c options.c session.c summary.c)
target_link_libraries(rec PRIVATE recorder_sampler recorder_writer)
