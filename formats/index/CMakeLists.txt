rawprof_dependency(sqlite HEADER sqlite3.h LIBRARY sqlite3 PACKAGE libsqlite3-dev)

add_library(formats_index_writer STATIC index_writer.c row_batch.c sample_packer.c)
target_link_libraries(formats_index_writer PUBLIC formats_base PRIVATE formats_raw schema_index dep::sqlite)

add_library(formats_index_reader STATIC memory_reader.c packed_reader.c reader.c table_reader.c
            untrusted.c)
target_link_libraries(formats_index_reader PUBLIC formats_base PRIVATE dep::sqlite)
