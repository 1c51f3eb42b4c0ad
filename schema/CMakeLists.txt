rawprof_dependency(protobuf-c HEADER protobuf-c/protobuf-c.h LIBRARY protobuf-c
                   PACKAGE libprotobuf-c-dev)
find_program(PROTOC_C protoc-c NO_CMAKE_FIND_ROOT_PATH)
if(NOT PROTOC_C)
  message(FATAL_ERROR "protoc-c is missing: install the package protobuf-c-compiler")
endif()

# Makes the library schema_NAME from NAME.proto; its header is "schema/NAME.pb-c.h".
function(rawprof_proto name)
  add_custom_command(
    OUTPUT ${name}.pb-c.c ${name}.pb-c.h
    COMMAND ${PROTOC_C} --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --c_out=. ${name}.proto
    DEPENDS ${name}.proto
    VERBATIM)
  add_library(schema_${name} STATIC ${name}.pb-c.c)
  target_include_directories(schema_${name} SYSTEM PUBLIC ${PROJECT_BINARY_DIR})
  target_link_libraries(schema_${name} PUBLIC dep::protobuf-c)
endfunction()

rawprof_proto(raw)
rawprof_proto(pprof)
rawprof_embed(schema_index index.sql)
