add_library(formats_base STATIC
  buffer.c
  cursor.c
  duration.c
  error.c
  interner.c
  job.c
  map.c
  message.c
  progress.c
  spelling.c
  text.c
  vector.c)
target_link_libraries(formats_base PUBLIC rawprof_hardening)

if(WIN32)
  target_sources(formats_base PRIVATE
    windows/file.c
    windows/folder.c
    windows/job.c
    windows/open.c
    windows/process.c
    windows/terminal.c
    windows/user.c
    windows/win32.c)
  # Nothing refers to these, so they go into each executable directly.
  add_library(formats_startup OBJECT windows/program.rc windows/startup.c)
  target_sources(formats_base INTERFACE
    $<$<STREQUAL:$<TARGET_PROPERTY:TYPE>,EXECUTABLE>:$<TARGET_OBJECTS:formats_startup>>)
else()
  target_sources(formats_base PRIVATE
    posix/account.c
    posix/file.c
    posix/folder.c
    posix/job.c
    posix/place.c
    posix/process.c
    posix/terminal.c
    posix/user.c)
  find_package(Threads REQUIRED)
  target_link_libraries(formats_base PRIVATE Threads::Threads)
endif()
