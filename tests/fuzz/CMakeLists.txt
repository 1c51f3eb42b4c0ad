# Builds NAME.c, linked with the libraries that follow, as a libFuzzer target. Without RAWPROF_FUZZ
# it is only compiled, which keeps it under the warnings and the linters.
function(rawprof_fuzzer name)
  if(NOT RAWPROF_FUZZ)
    add_library(${name} OBJECT ${name}.c)
    target_link_libraries(${name} PRIVATE ${ARGN})
    return()
  endif()
  add_executable(${name} ${name}.c)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${name} PRIVATE ${ARGN})
  target_link_options(${name} PRIVATE -fsanitize=fuzzer)
endfunction()

rawprof_fuzzer(fuzz_machine_code recorder_unwind recorder_event)
rawprof_fuzzer(fuzz_symbol_lines recorder_writer)
rawprof_fuzzer(fuzz_unwind_elf recorder_unwind recorder_event)
rawprof_fuzzer(fuzz_python fake_python recorder_python recorder_memory_view)
