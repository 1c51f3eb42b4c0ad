cmake_minimum_required(VERSION 3.18)
# pyproject.toml takes the version from here.
project(rawprof VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Sampling profiler for Python programs and the native code under them")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()

option(RAWPROF_STATIC "Link the libraries into the commands, and the C library too into rec" OFF)
option(RAWPROF_ONLY_REC "Build rec alone, which takes fewer libraries" OFF)
option(RAWPROF_TESTS "Build the unit tests and the programs that tests run" OFF)
option(RAWPROF_WERROR "Treat compiler warnings as errors" OFF)
option(RAWPROF_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RAWPROF_FUZZ "With the tests, link the fuzz targets to libFuzzer (needs clang)" OFF)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 RAWPROF_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR})

# Names the files and folders that hold what is one architecture's own.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(RAWPROF_ARCH x86_64)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(RAWPROF_ARCH aarch64)
else()
  message(FATAL_ERROR "rawprof runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()
add_compile_definitions(RAWPROF_ARCH_HEADER="recorder/arch/${RAWPROF_ARCH}.h")

if(WIN32)
  enable_language(RC)
  add_compile_definitions(_WIN32_WINNT=0x0a00 WIN32_LEAN_AND_MEAN)
  # As much stack as on Linux.
  add_link_options(-static-libgcc LINKER:--stack,8388608)
  set(RAWPROF_STATIC ON)
endif()
if(RAWPROF_WERROR)
  add_compile_options(-Werror)
endif()
if(RAWPROF_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(RAWPROF_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(RAWPROF_STATIC)
  set(CMAKE_FIND_LIBRARY_SUFFIXES .a)
endif()

# Everything that links formats_base is built with these.
add_library(rawprof_hardening INTERFACE)
if(WIN32)
  target_link_options(rawprof_hardening INTERFACE LINKER:--dynamicbase,--high-entropy-va,--nxcompat)
else()
  include(CheckCCompilerFlag)
  check_c_compiler_flag("-Werror -fcf-protection" RAWPROF_HAS_CF_PROTECTION)
  target_compile_options(rawprof_hardening INTERFACE
    -fPIE -fstack-protector-strong -fstack-clash-protection -Wformat-security
    $<$<BOOL:${RAWPROF_HAS_CF_PROTECTION}>:-fcf-protection>)
  # It needs the optimizer, hides calls from the sanitizers, and a distribution may set its own level.
  if(NOT RAWPROF_SANITIZE AND NOT CMAKE_C_FLAGS MATCHES FORTIFY_SOURCE)
    target_compile_options(rawprof_hardening INTERFACE
      "$<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE;-D_FORTIFY_SOURCE=2>")
  endif()
  target_link_options(rawprof_hardening INTERFACE
    $<IF:$<BOOL:$<TARGET_PROPERTY:RAWPROF_IS_STATIC>>,-static-pie,-pie>
    LINKER:-z,relro,-z,now,-z,noexecstack)
endif()

# Defines the target dep::NAME, or stops and names the Debian package that provides it.
# An OPTIONAL library that is missing leaves the target undefined. Give no LIBRARY for one that
# is loaded at run time.
function(rawprof_dependency name)
  cmake_parse_arguments(ARG OPTIONAL "HEADER;PACKAGE" "LIBRARY;SUFFIXES" ${ARGN})
  if(TARGET dep::${name})
    return()
  endif()
  find_path(${name}_INCLUDE_DIR ${ARG_HEADER} PATH_SUFFIXES ${ARG_SUFFIXES})
  if(ARG_LIBRARY)
    find_library(${name}_LIBRARY NAMES ${ARG_LIBRARY})
  endif()
  if(${name}_INCLUDE_DIR AND NOT ARG_LIBRARY)
    add_library(dep::${name} INTERFACE IMPORTED GLOBAL)
    target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
  elseif(${name}_INCLUDE_DIR AND ${name}_LIBRARY)
    add_library(dep::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(dep::${name} PROPERTIES IMPORTED_LOCATION ${${name}_LIBRARY})
    target_include_directories(dep::${name} INTERFACE ${${name}_INCLUDE_DIR})
    set_property(GLOBAL APPEND PROPERTY RAWPROF_LINKED_PACKAGES ${ARG_PACKAGE})
  elseif(ARG_OPTIONAL)
    message(STATUS "Building without ${name}: install ${ARG_PACKAGE} to use it")
  else()
    message(FATAL_ERROR "${name} is missing: install the package ${ARG_PACKAGE}")
  endif()
endfunction()

# Defines a target whose header, such as "schema/index_sql.h" for index.sql, holds the file's text
# as the string `index_sql`.
function(rawprof_embed target file)
  string(MAKE_C_IDENTIFIER ${file} name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${name}.h CONTENT "static const char ${name}[] = {${bytes}0};\n")
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${PROJECT_BINARY_DIR})
endfunction()

add_subdirectory(schema)
add_subdirectory(formats)
add_subdirectory(recorder)
if(NOT RAWPROF_ONLY_REC)
  add_subdirectory(symbolizer)
  add_subdirectory(convert)
endif()

if(RAWPROF_STATIC AND NOT WIN32)
  # An archive does not say which others it needs.
  target_link_libraries(dep::elf INTERFACE dep::zlib dep::zstd)
  if(TARGET dep::sqlite)
    target_link_libraries(dep::sqlite INTERFACE m)
  endif()
  foreach(library dep::dw dep::dwarf dep::libbpf)
    if(TARGET ${library})
      target_link_libraries(${library} INTERFACE dep::elf)
    endif()
  endforeach()
  # symb and conv keep the system's C library, with which they load libdebuginfod and libcurl.
  set_property(TARGET rec PROPERTY RAWPROF_IS_STATIC ON)
endif()

if(RAWPROF_ONLY_REC)
  return()
endif()

include(packaging.cmake)

if(RAWPROF_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
