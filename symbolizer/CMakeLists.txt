rawprof_dependency(iberty HEADER libiberty/demangle.h LIBRARY iberty PACKAGE libiberty-dev)
# Its own folder has the right dwarf.h; the one beside it is libdw's.
rawprof_dependency(dwarf HEADER libdwarf.h SUFFIXES libdwarf-2 libdwarf-0 libdwarf LIBRARY dwarf
                   PACKAGE libdwarf-dev)
rawprof_dependency(lzma OPTIONAL HEADER lzma.h LIBRARY lzma PACKAGE liblzma-dev)
rawprof_dependency(debuginfod OPTIONAL HEADER elfutils/debuginfod.h
                   PACKAGE libdebuginfod-dev)

add_library(symbolizer STATIC
  dwarf/code_scan.c
  dwarf/debug_info.c
  dwarf/library.c
  dwarf/line_table.c
  dwarf/package.c
  dwarf/unit.c
  index/call_sites.c
  index/catalog.c
  index/indexer.c
  index/jitdump_lines.c
  index/layers.c
  index/living_tasks.c
  index/memory_tables.c
  index/run_tables.c
  index/tag_sets.c
  index/task_tables.c
  index/thread_tables.c
  index/wait_tables.c
  lookup/names.c
  lookup/resolution.c
  lookup/search.c
  object/object.c
  object/pe.c
  object/symbol_table.c
  resolve/cython_names.c
  resolve/module.c
  resolve/pdb.c
  resolve/resolver.c
  source/cython_frames.c
  source/native_sources.c
  source/python_fit.c
  source/python_lines.c
  source/python_sources.c
  source/source_file.c
  worker_message.c)
target_link_libraries(symbolizer
  PUBLIC formats_index_writer formats_object formats_raw formats_source
  PRIVATE dep::dwarf dep::iberty dep::zlib)

if(WIN32)
  target_sources(symbolizer PRIVATE windows/object_formats.c windows/system.c windows/worker.c)
else()
  rawprof_dependency(elf HEADER gelf.h LIBRARY elf PACKAGE libelf-dev)
  target_sources(symbolizer PRIVATE
    object/eh_frame.c
    object/elf.c
    object/machine.c
    object/relocate.c
    posix/object_formats.c
    posix/system.c
    posix/worker.c)
  target_link_libraries(symbolizer PRIVATE dep::elf)
endif()

if(TARGET dep::lzma)
  target_sources(symbolizer PRIVATE object/xz.c)
  target_link_libraries(symbolizer PRIVATE dep::lzma)
else()
  target_sources(symbolizer PRIVATE object/no_xz.c)
endif()

if(TARGET dep::debuginfod)
  target_sources(symbolizer PRIVATE posix/debuginfod.c)
  target_include_directories(symbolizer SYSTEM PRIVATE ${debuginfod_INCLUDE_DIR})
  target_link_libraries(symbolizer PRIVATE ${CMAKE_DL_LIBS})
else()
  target_sources(symbolizer PRIVATE lookup/no_debuginfod.c)
endif()

add_executable(symb
  command/chunks.c
  command/exe.c
  command/follow.c
  command/index.c
  command/indexing.c
  command/jit_advice.c
  command/main.c
  command/options.c
  command/packages.c
  command/report.c
  command/streams.c)
target_link_libraries(symb PRIVATE symbolizer)
