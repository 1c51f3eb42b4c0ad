add_library(formats_source STATIC source_text.c)
target_link_libraries(formats_source PUBLIC formats_object)

if(WIN32)
  target_sources(formats_source PRIVATE windows/recode.c)
else()
  target_sources(formats_source PRIVATE posix/recode.c)
endif()
