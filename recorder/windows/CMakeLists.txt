add_library(recorder_os STATIC
  command.c
  family.c
  hold.c
  link.c
  modules.c
  process.c
  quota.c
  resident.c
  system_call.c
  thread.c
  tracker.c
  wait.c)
target_link_libraries(recorder_os PUBLIC formats_base PRIVATE formats_object ntdll)
