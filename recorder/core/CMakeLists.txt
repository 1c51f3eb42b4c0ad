# It links nothing that calls the system or reads a clock.
add_library(recorder_core STATIC
  core.c heap_ledger.c heap_pace.c ledger.c resident_pace.c schedule.c task_pace.c)
target_link_libraries(recorder_core PUBLIC recorder_event PRIVATE m)
