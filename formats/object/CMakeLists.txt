rawprof_dependency(md HEADER sha2.h LIBRARY md PACKAGE libmd-dev)

add_library(formats_object STATIC
  compression.c
  content_id.c
  pdb.c
  pe.c
  pe_symbols.c
  source_proof.c)
target_link_libraries(formats_object PUBLIC formats_base schema_raw dep::md
                      PRIVATE dep::zlib dep::zstd)

if(WIN32)
  target_sources(formats_object PRIVATE windows/file_facts.c)
else()
  target_sources(formats_object PRIVATE posix/file_facts.c)
endif()

if(NOT WIN32)
  target_sources(formats_object PRIVATE elf_layout.c)
endif()
