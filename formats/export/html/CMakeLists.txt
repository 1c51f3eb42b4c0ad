# Joins files into one string of a header, such as `report_js` in report_js.h, beside its SHA-256.
# Modules thereby share one scope: their imports are dropped, and no two may define the same name.
function(rawprof_join name)
  set(text "")
  foreach(file ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
    file(READ ${file} part)
    string(APPEND text "${part}")
  endforeach()
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(REPLACE "\nexport " "\n" text "${text}")
  string(HEX "${text}" bytes)
  string(SHA256 hash "${text}")
  string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
  string(REGEX REPLACE "(..)" "0x\\1," hash "${hash}")
  file(CONFIGURE OUTPUT ${name}.h CONTENT
       "static const char ${name}[] = \"${bytes}\";\nstatic const unsigned char ${name}_sha256[] = {${hash}};\n")
endfunction()

# main.js starts the page, so it comes last.
file(GLOB modules CONFIGURE_DEPENDS page/*.js)
list(FILTER modules EXCLUDE REGEX "/main\\.js$")
rawprof_join(report_js ${modules} page/main.js)
file(GLOB styles CONFIGURE_DEPENDS page/*.css)
rawprof_join(report_css ${styles})

add_library(formats_html STATIC catalog.c data.c html.c memory_data.c rows.c stack_table.c)
target_include_directories(formats_html SYSTEM PRIVATE ${PROJECT_BINARY_DIR})
target_link_libraries(formats_html PUBLIC formats_export PRIVATE dep::zlib)
