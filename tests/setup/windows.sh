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

# Runs apt-get on the source packages of the system's own archives, leaving its settings alone.
apt_get_sources() {
    apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$PWD/parts" \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" \
        -o APT::Sandbox::User="$(id -un)" "$@"
}

unpack_sources() {
    local file release
    mkdir -p parts lists/partial cache
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [[ -f $file ]] || continue
        sed -e 's/^Types:.*/Types: deb-src/' -e '/^deb-src /d' -e 's/^deb /deb-src /' "$file" \
            >"parts/${file##*/}"
    done
    # As for binary packages, one unreachable archive need not stop the rest.
    apt_get_sources update || true
    # Mirrors often lack the sources of security updates, so these are the release's own.
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    apt_get_sources source "${@/%//$release}" >/dev/null
}

# Usage: static_library NAME COMPILER-ARGUMENT...
static_library() {
    $mingw-gcc -O2 -w -c "${@:2}" && $mingw-ar rcs "$windows_libraries/lib/lib$1.a" ./*.o
}

build_protobuf_c() (
    cd protobuf-c-*/ || return
    install -D protobuf-c/protobuf-c.h "$windows_libraries/include/protobuf-c/protobuf-c.h"
    static_library protobuf-c protobuf-c/protobuf-c.c
)

# Only the demanglers.
build_libiberty() (
    cd libiberty-*/ || return
    install -D -t "$windows_libraries/include/libiberty" include/{ansidecl,demangle,libiberty}.h
    static_library iberty -Iinclude -DHAVE_{STDLIB,STRING,LIMITS}_H \
        libiberty/{cp-demangle,cplus-dem,d-demangle,rust-demangle,safe-ctype}.c \
        libiberty/{xexit,xmalloc,xmemdup,xstrdup}.c
)

build_libmd() (
    cd libmd-*/ || return
    touch config.h
    install -t "$windows_libraries/include" include/sha2.h
    static_library md -I. -Iinclude src/sha2.c
)

build_cmocka() (
    cd cmocka-*/ || return
    install -t "$windows_libraries/include" include/cmocka.h
    static_library cmocka -Iinclude -D_GNU_SOURCE -DHAVE_{INTTYPES,MALLOC,SIGNAL,STRINGS}_H src/cmocka.c
)

build_libdwarf() (
    cd dwarfutils-*/ || return
    ./configure --quiet --host=$mingw --disable-libelf --disable-shared CFLAGS='-O2 -w' >/dev/null &&
        make --silent -C libdwarf -j "$(nproc)" >/dev/null || return
    install -D -t "$windows_libraries/include/libdwarf" libdwarf/{dwarf,libdwarf}.h
    install -t "$windows_libraries/lib" libdwarf/.libs/libdwarf.a
)

build_zstd() (
    cd libzstd-*/lib || return
    install -t "$windows_libraries/include" zstd.h zstd_errors.h
    static_library zstd -DZSTD_DISABLE_ASM {common,compress,decompress}/*.c
)

build_sqlite() (
    cd sqlite3-*/ || return
    { ./configure --quiet --disable-tcl && make --silent sqlite3.c; } >/dev/null || return
    install -t "$windows_libraries/include" sqlite3.h
    static_library sqlite3 -DSQLITE_OMIT_LOAD_EXTENSION sqlite3.c
)

build_pcre2() (
    cd pcre2-*/src || return
    cp config.h.generic config.h
    cp pcre2_chartables.c.dist pcre2_chartables.c
    sed '1i #define PCRE2_STATIC' pcre2.h.generic | tee pcre2.h >"$windows_libraries/include/pcre2.h"
    # Programs, and files that others include.
    local GLOBIGNORE="*dftables.c:*fuzz*:*jit_m*:*jit_test.c:*printint.c:*ucptables.c"
    static_library pcre2-8 -DHAVE_CONFIG_H -DPCRE2_CODE_UNIT_WIDTH=8 -DSUPPORT_UNICODE pcre2_*.c
)

# Linked in, these spare the commands every DLL. Debian packages them for mingw-w64 only as source.
build_windows_libraries() (
    local sources=(cmocka dwarfutils libiberty libmd libzstd pcre2 protobuf-c sqlite3)
    grep -sqxF "${sources[*]}" "$windows_libraries/.ready" && return
    say "Building Debian's ${sources[*]} into $windows_libraries"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    mkdir -p "$windows_libraries"/{include,lib}
    cd "$scratch" || return
    unpack_sources "${sources[@]}"
    build_sqlite &
    build_protobuf_c && build_libiberty && build_cmocka && build_libdwarf && build_zstd &&
        build_libmd && build_pcre2 && wait $! && echo "${sources[*]}" >"$windows_libraries/.ready"
)

install_windows() {
    local version
    apt_install build test windows
    can_use micromamba "libcurl and Python for Windows"
    build_windows_libraries
    conda_install windows/curl libcurl --platform=win-64
    cp -r "$RAWPROF_TOOLS/windows/curl/Library/include/curl" "$windows_libraries/include"
    for version in "${windows_pythons[@]}"; do
        install_windows_python "$version"
    done
    install_python 3.15 # For its headers: conda-forge has no build of it for Windows.
}
