add_library(formats_object STATIC
  compression.c
  content_id.c
  pdb.c
  pe.c
  pe_symbols.c
  sha256.c
  source_proof.c)
target_link_libraries(formats_object PUBLIC formats_base schema_raw PRIVATE dep::zlib dep::zstd)
