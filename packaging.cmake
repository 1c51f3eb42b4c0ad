# What a wheel, `cmake --install`, the .deb and the zip for Windows hold. See docs/install.md.
include(GNUInstallDirs)

set(commands rec symb conv)

# A static build carries other people's code, so it carries their terms, as Debian records them.
function(rawprof_install_licenses destination)
  install(FILES LICENSE docs/notices.md DESTINATION ${destination})
  if(NOT RAWPROF_STATIC)
    return()
  endif()
  get_property(packages GLOBAL PROPERTY RAWPROF_LINKED_PACKAGES)
  list(REMOVE_DUPLICATES packages)
  if(WIN32)
    list(APPEND packages mingw-w64-common)
  elseif(RAWPROF_MUSL)
    list(APPEND packages musl-dev)
  else()
    list(APPEND packages libc6-dev)
  endif()
  foreach(package ${packages})
    get_filename_component(terms /usr/share/doc/${package}/copyright REALPATH)
    install(FILES ${terms} DESTINATION ${destination} RENAME ${package}.txt OPTIONAL)
  endforeach()
  foreach(license GPL-2 GPL-3 LGPL-2.1 LGPL-3)
    install(FILES /usr/share/common-licenses/${license} DESTINATION ${destination} OPTIONAL)
  endforeach()
endfunction()

# Usage: rawprof_install_link(FOLDER NAME TARGET [INSTALL-OPTION...])
function(rawprof_install_link folder name target)
  set(staged ${PROJECT_BINARY_DIR}/links/${folder})
  file(MAKE_DIRECTORY ${staged})
  file(CREATE_LINK ${target} ${staged}/${name} SYMBOLIC)
  install(FILES ${staged}/${name} DESTINATION ${folder} ${ARGN})
endfunction()

if(SKBUILD)
  # These are the programs themselves: a Python launcher would hand its own signal settings and
  # locale variables down to the profiled command.
  install(TARGETS ${commands} DESTINATION ${SKBUILD_SCRIPTS_DIR})
  # The package needs a rec that it can find while that folder is not on PATH.
  install(TARGETS rec DESTINATION rawprof/bin)
  rawprof_install_licenses(${SKBUILD_METADATA_DIR}/licenses)
  return()
endif()

if(WIN32)
  install(TARGETS ${commands} DESTINATION .)
  install(DIRECTORY docs recorder/module/rawprof DESTINATION .
          PATTERN man EXCLUDE PATTERN completions EXCLUDE PATTERN __pycache__ EXCLUDE)
  rawprof_install_licenses(licenses)
  set(CPACK_GENERATOR ZIP)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
  return()
endif()

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
rawprof_install_licenses(${CMAKE_INSTALL_DOCDIR})

# SoX has a rec too. So the commands live in a folder of their own, where conv finds symb, and the
# links that take the short names are a component that the .deb leaves out.
set(home ${CMAKE_INSTALL_LIBEXECDIR}/rawprof)
set(manuals ${CMAKE_INSTALL_MANDIR}/man1)
set(bash_completions ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
file(RELATIVE_PATH way_home ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBEXECDIR}/rawprof)

install(TARGETS ${commands} DESTINATION ${home})
install(FILES docs/completions/rawprof.bash DESTINATION ${bash_completions})
install(FILES docs/completions/_rawprof DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions
        COMPONENT outside_deb)
install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DOCDIR}
        PATTERN man EXCLUDE PATTERN completions EXCLUDE)
foreach(command ${commands})
  install(FILES docs/man/${command}.1 DESTINATION ${manuals} RENAME rawprof-${command}.1)
  rawprof_install_link(${CMAKE_INSTALL_BINDIR} rawprof-${command} ${way_home}/${command})
  rawprof_install_link(${bash_completions} rawprof-${command} rawprof.bash)
  rawprof_install_link(${CMAKE_INSTALL_BINDIR} ${command} rawprof-${command} COMPONENT outside_deb)
  rawprof_install_link(${manuals} ${command}.1 rawprof-${command}.1 COMPONENT outside_deb)
  rawprof_install_link(${bash_completions} ${command} rawprof.bash COMPONENT outside_deb)
endforeach()

# Debian's own places.
set(deb_only COMPONENT deb_only EXCLUDE_FROM_ALL)
install(DIRECTORY recorder/module/rawprof DESTINATION lib/python3/dist-packages ${deb_only}
        PATTERN __pycache__ EXCLUDE)
install(FILES docs/completions/_rawprof DESTINATION share/zsh/vendor-completions ${deb_only})
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright ${deb_only})

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS
    ${PROJECT_BINARY_DIR} rawprof main / ${PROJECT_BINARY_DIR} rawprof deb_only /)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The rawprof authors")
set(CPACK_PACKAGE_DESCRIPTION
    "The commands are rawprof-rec, rawprof-symb and rawprof-conv. For the short
names rec, symb and conv, put /usr/${home} on PATH.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
if(CMAKE_CROSSCOMPILING)
  # dpkg knows only this machine's libraries. A static build needs just the C library.
  string(REPLACE aarch64 arm64 CPACK_DEBIAN_PACKAGE_ARCHITECTURE ${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.34)")
else()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcurl4, libdebuginfod1")
include(CPack)
