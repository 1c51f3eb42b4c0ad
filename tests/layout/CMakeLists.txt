# rows.py compiles this for each interpreter. Listing it here puts it under the warnings and the
# linters, where the system has Python's headers.
file(GLOB python_headers /usr/include/python3*/Python.h)
if(python_headers AND NOT CMAKE_CROSSCOMPILING)
  list(GET python_headers 0 python_header)
  get_filename_component(python_include ${python_header} DIRECTORY)
  add_library(print_layout OBJECT print_layout.c)
  target_include_directories(print_layout SYSTEM PRIVATE ${python_include})
endif()
