# shellcheck shell=bash
# The Windows half of install.sh, which sources it. It fills $RAWPROF_TOOLS/windows:
#   libraries/  what the cross-build links
#   curl/       libcurl, which conv.exe loads for --push
#   python-*/   CPython as conda-forge builds it, with Microsoft's compiler

windows_pythons=(3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t)
windows_libraries=$RAWPROF_TOOLS/windows/libraries
mingw=x86_64-w64-mingw32

install_windows_python() {
    local prefix=$RAWPROF_TOOLS/windows/python-$1 package=python=$1 unpacked
    [[ -e $prefix/.ready ]] && return
    [[ $1 == *t ]] && package=python-freethreading=${1%t}
    conda_install "windows/python-$1" "$package" --platform=win-64 || return
    # Pure Python packages land in lib/, which Wine would take for Lib/.
    rm -rf "${prefix:?}/lib"
    # Installing rewrites paths inside the PDB files, which corrupts them.
    unpacked=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$prefix"/conda-meta/python-3*.json)
    find "$unpacked" -maxdepth 1 -name '*.pdb' -exec cp --remove-destination {} "$prefix" \;
    touch "$prefix/.ready"
}

# Linked in, these spare the commands every DLL. Debian packages them for mingw-w64 only as source.
build_windows_libraries() {
    build_sqlite &
    build_protobuf_c && build_libiberty && build_cmocka && build_libdwarf && build_zstd &&
        build_libmd && build_pcre2 && wait $!
}

install_windows() {
    local version
    apt_install build test windows
    can_use micromamba "libcurl and Python for Windows"
    libraries=$windows_libraries host=$mingw cc=$mingw-gcc ar=$mingw-ar \
        build_from_sources "$windows_libraries/.ready" \
        "cmocka dwarfutils libiberty libmd libzstd pcre2 protobuf-c sqlite3" build_windows_libraries
    conda_install windows/curl libcurl --platform=win-64
    cp -r "$RAWPROF_TOOLS/windows/curl/Library/include/curl" "$windows_libraries/include"
    for version in "${windows_pythons[@]}"; do
        install_windows_python "$version"
    done
    install_python 3.15 # For its headers: conda-forge has no build of it for Windows.
}
