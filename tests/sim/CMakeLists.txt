# Objects come before libraries in a link, so these take the place of the real kernel.c and probe.
add_library(simulated_kernel OBJECT
  ${RAWPROF_ARCH}/processor.c
  audit.c
  disturbance.c
  kernel.c
  lifecycle.c
  probe.c
  proc_files.c
  program.c
  run.c
  scenario.c
  scheduler.c
  signals.c
  system_calls.c
  tracing.c
  world.c)
target_link_libraries(simulated_kernel PUBLIC recorder_sampler)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
add_executable(simulate main.c)
target_link_libraries(simulate PRIVATE simulated_kernel)
add_test(NAME simulate_sweep COMMAND simulate sweep)
add_test(NAME simulate_random COMMAND simulate random 0 20000)
set_tests_properties(simulate_sweep simulate_random PROPERTIES TIMEOUT 300)

rawprof_unit_test(test_timing simulated_kernel recorder_writer)
target_sources(test_timing PRIVATE timesheet.c)

find_package(Threads REQUIRED)
add_library(kernel_facts OBJECT facts.c puppet.c)
target_link_libraries(kernel_facts PUBLIC dep::cmocka recorder_os Threads::Threads)
rawprof_unit_test(test_real_kernel kernel_facts)
rawprof_unit_test(${RAWPROF_ARCH}/test_real_calls kernel_facts)
