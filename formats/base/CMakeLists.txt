add_library(formats_base STATIC
  buffer.c
  cursor.c
  duration.c
  error.c
  interner.c
  map.c
  message.c
  spelling.c
  text.c
  vector.c
  posix/file.c
  posix/terminal.c)
