rawprof_dependency(pcre2 HEADER pcre2.h LIBRARY pcre2-8 PACKAGE libpcre2-dev)
rawprof_dependency(curl HEADER curl/curl.h PACKAGE libcurl4-openssl-dev OPTIONAL)

add_library(converter STATIC
  destination.c
  explain.c
  format.c
  help.c
  identity.c
  importer.c
  inputs.c
  inspection.c
  live.c
  loader.c
  memory_loader.c
  options.c
  ownership.c
  pager.c
  pass.c
  paths.c
  pattern.c
  read_ahead.c
  replay.c
  reshape.c
  role.c
  roots.c
  selection.c
  session.c
  situation.c
  sources.c
  survey.c
  task_table.c
  view.c
  push/bookmark.c
  push/push.c
  push/upload.c)
target_link_libraries(converter PUBLIC formats_export formats_raw
                      PRIVATE formats_html formats_source dep::pcre2 dep::zlib)

if(WIN32)
  set(system windows)
else()
  set(system posix)
  find_package(Threads REQUIRED)
  target_link_libraries(converter PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endif()
target_sources(converter PRIVATE ${system}/browser.c ${system}/console.c ${system}/janitor.c)

if(TARGET dep::curl)
  target_sources(converter PRIVATE push/http.c ${system}/curl_library.c)
  target_link_libraries(converter PRIVATE dep::curl)
else()
  target_sources(converter PRIVATE push/no_http.c)
endif()

add_executable(conv main.c)
target_link_libraries(conv PRIVATE converter)
