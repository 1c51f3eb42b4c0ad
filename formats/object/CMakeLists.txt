add_library(formats_object STATIC
  content_id.c
  pdb.c
  pe.c
  pe_symbols.c)
target_link_libraries(formats_object PUBLIC formats_base PRIVATE dep::zlib)
