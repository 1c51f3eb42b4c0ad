add_library(formats_raw STATIC
  chunk_reader.c
  chunk_writer.c
  epoch.c
  id_table.c
  overwrite.c
  recording.c
  runtime_symbols.c
  sample_block.c
  sample_decoder.c
  series.c)
target_link_libraries(formats_raw PUBLIC formats_base schema_raw PRIVATE dep::zlib dep::zstd)
