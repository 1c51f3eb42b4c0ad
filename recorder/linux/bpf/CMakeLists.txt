# Defines its libraries where libbpf and a clang that targets BPF are installed.
rawprof_dependency(libbpf OPTIONAL HEADER bpf/libbpf_version.h LIBRARY bpf PACKAGE libbpf-dev)
find_program(RAWPROF_BPF_CLANG clang DOC "The clang that builds the BPF program")
if(NOT TARGET dep::libbpf)
  return()
endif()
file(STRINGS ${libbpf_INCLUDE_DIR}/bpf/libbpf_version.h major REGEX "LIBBPF_MAJOR_VERSION [1-9]")
if(NOT major OR NOT RAWPROF_BPF_CLANG)
  message(STATUS "Building without --capture bpf: it takes clang and libbpf 1.0 or later")
  return()
endif()

set(flags -target bpf -O2 -g -std=gnu11 -ffreestanding -Wall -Wextra -I${PROJECT_SOURCE_DIR}
          -DRAWPROF_ARCH_HEADER=\"recorder/arch/${RAWPROF_ARCH}.h\")
foreach(folder ${libbpf_INCLUDE_DIR} ${CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES})
  list(APPEND flags -idirafter${folder})
endforeach()
if(RAWPROF_WERROR)
  list(APPEND flags -Werror)
endif()
# clang-tidy finds the flags here.
string(REPLACE ";" "\n" lines "${flags}")
file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/compile_flags.txt "${lines}\n")

# The library recorder_NAME is NAME.c, with the program NAME.bpf.c embedded.
function(rawprof_bpf_library name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${RAWPROF_BPF_CLANG} ${flags} -c ${CMAKE_CURRENT_SOURCE_DIR}/${name}.bpf.c -o ${object}
    DEPENDS ${name}.bpf.c shared.h ../../os_kernel_names.h ../../probe_format.h
            ../../python/route.h ../../python/layout.h ../../space/range.h
            ../../arch/arch.h ../../arch/${RAWPROF_ARCH}.h
    VERBATIM)
  set_source_files_properties(${name}.c PROPERTIES OBJECT_DEPENDS ${object})
  add_library(recorder_${name} STATIC ${name}.c)
  target_compile_definitions(recorder_${name} PRIVATE BPF_OBJECT="${object}")
  target_link_libraries(recorder_${name} PUBLIC ${ARGN} PRIVATE dep::libbpf)
endfunction()

rawprof_bpf_library(probe recorder_os)
rawprof_bpf_library(kernel_names formats_base)
