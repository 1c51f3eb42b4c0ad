rawprof_dependency(cmocka HEADER cmocka.h LIBRARY cmocka PACKAGE libcmocka-dev)

# Builds NAME.c, linked with the libraries that follow, as a CTest test.
function(rawprof_unit_test name)
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE dep::cmocka ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

rawprof_unit_test(test_bytes formats_base)
rawprof_unit_test(test_chunks formats_raw dep::zlib)
rawprof_unit_test(test_containers formats_base)
rawprof_unit_test(test_python_merge recorder_merge)
add_library(fake_python OBJECT fake_python.c)
rawprof_unit_test(test_python_reader fake_python recorder_python recorder_memory_view)
rawprof_unit_test(test_sample_block formats_raw)
rawprof_unit_test(test_text formats_base)

if(NOT WIN32)
  rawprof_unit_test(test_posix_file formats_base)
  rawprof_unit_test(test_refusal recorder_os)
  rawprof_unit_test(test_writer recorder_writer)
  rawprof_unit_test(test_unwind recorder_unwind recorder_event)
  target_sources(test_unwind PRIVATE unwind_subjects.c)
  target_link_options(test_unwind PRIVATE -Wl,-z,lazy)
  set_source_files_properties(unwind_subjects.c PROPERTIES
    COMPILE_OPTIONS "-O2;-fno-omit-frame-pointer;-fno-sanitize=all")
endif()
