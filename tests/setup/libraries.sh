# shellcheck shell=bash disable=SC2154
# Builds static libraries from Debian's source packages, for systems that Debian has no binaries
# for. The caller sets:
#   libraries  the prefix to fill
#   host       the system, as configure names it
#   cc, ar     the compiler with its options, and the archiver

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
    $cc -O2 -w -c "${@:2}" && $ar rcs "$libraries/lib/lib$1.a" ./*.o
}

# Usage: configure_library OPTION...
configure_library() {
    ./configure --quiet --build="$(gcc -dumpmachine)" --host="$host" --prefix="$libraries" \
        --disable-dependency-tracking CC="$cc" AR="$ar" CFLAGS='-O2 -w' "$@" >/dev/null
}

build_protobuf_c() (
    cd protobuf-c-*/ || return
    install -D protobuf-c/protobuf-c.h "$libraries/include/protobuf-c/protobuf-c.h"
    static_library protobuf-c protobuf-c/protobuf-c.c
)

# Only the demanglers.
build_libiberty() (
    cd libiberty-*/ || return
    install -D -t "$libraries/include/libiberty" include/{ansidecl,demangle,libiberty}.h
    static_library iberty -Iinclude -DHAVE_{STDLIB,STRING,LIMITS}_H \
        libiberty/{cp-demangle,cplus-dem,d-demangle,rust-demangle,safe-ctype}.c \
        libiberty/{xexit,xmalloc,xmemdup,xstrdup}.c
)

build_libmd() (
    cd libmd-*/ || return
    touch config.h
    install -t "$libraries/include" include/sha2.h
    static_library md -I. -Iinclude src/sha2.c
)

build_cmocka() (
    cd cmocka-*/ || return
    install -t "$libraries/include" include/cmocka.h
    static_library cmocka -Iinclude -D_GNU_SOURCE -DHAVE_{INTTYPES,MALLOC,SIGNAL,STRINGS}_H src/cmocka.c
)

build_libdwarf() (
    cd dwarfutils-*/ || return
    configure_library --disable-libelf --disable-shared &&
        make --silent -C libdwarf -j "$(nproc)" >/dev/null || return
    install -D -t "$libraries/include/libdwarf" libdwarf/{dwarf,libdwarf}.h
    install -t "$libraries/lib" libdwarf/.libs/libdwarf.a
)

build_zstd() (
    cd libzstd-*/lib || return
    install -t "$libraries/include" zstd.h zstd_errors.h
    static_library zstd -DZSTD_DISABLE_ASM {common,compress,decompress}/*.c
)

build_sqlite() (
    cd sqlite3-*/ || return
    { ./configure --quiet --disable-tcl && make --silent sqlite3.c; } >/dev/null || return
    install -t "$libraries/include" sqlite3.h
    static_library sqlite3 -DSQLITE_OMIT_LOAD_EXTENSION sqlite3.c
)

build_pcre2() (
    cd pcre2-*/src || return
    cp config.h.generic config.h
    cp pcre2_chartables.c.dist pcre2_chartables.c
    sed '1i #define PCRE2_STATIC' pcre2.h.generic | tee pcre2.h >"$libraries/include/pcre2.h"
    # Programs, and files that others include.
    local GLOBIGNORE="*dftables.c:*fuzz*:*jit_m*:*jit_test.c:*printint.c:*ucptables.c"
    static_library pcre2-8 -DHAVE_CONFIG_H -DPCRE2_CODE_UNIT_WIDTH=8 -DSUPPORT_UNICODE pcre2_*.c
)

build_zlib() (
    cd zlib-*/ || return
    install -t "$libraries/include" zlib.h zconf.h
    static_library z -DHAVE_UNISTD_H ./*.c
)

build_libbpf() (
    cd libbpf-*/src || return
    make --silent install_headers INCLUDEDIR="$libraries/include" >/dev/null &&
        static_library bpf -I../include -I../include/uapi -D_LARGEFILE64_SOURCE ./*.c
)

# libelf, and libdw without libdwfl: that and the package's programs need glibc's argp, fts and
# obstack.
build_elfutils() (
    cd elfutils-*/ || return
    configure_library --disable-{nls,debuginfod,libdebuginfod} --without-{bzlib,lzma,zstd} \
        ac_cv_search_{argp_parse,fts_close,_obstack_free}=yes || return
    for archive in libelf/libelf libebl/libebl libdwelf/libdwelf libcpu/libcpu \
        backends/libebl_backends libdw/libdw; do
        make --silent -j "$(nproc)" -C "${archive%/*}" "${archive#*/}.a" libdwfl_objects= \
            >/dev/null || return
    done
    # The package's own error(), which musl lacks.
    make --silent -C lib error.o >/dev/null && $ar rs libdw/libdw.a lib/error.o || return
    install -t "$libraries/include" libelf/{libelf,gelf}.h libdw/dwarf.h
    install -D -t "$libraries/include/elfutils" libdw/libdw.h version.h
    install -t "$libraries/lib" libelf/libelf.a libdw/libdw.a
)

build_liblzma() (
    cd xz-utils-*/ || return
    configure_library --disable-{shared,nls,encoders} &&
        make --silent -j "$(nproc)" -C src/liblzma install >/dev/null
)

build_libffi() (
    cd libffi-*/ || return
    configure_library --disable-{shared,docs,multi-os-directory} && make --silent install >/dev/null
)

# Usage: build_from_sources STAMP 'SOURCE-PACKAGE...' COMMAND...
# Runs the command beside the unpacked packages, unless the file STAMP says that it has been done.
build_from_sources() (
    grep -sqxF "$2" "$1" && return
    say "Building Debian's $2 into ${1%/*}"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    mkdir -p "$libraries"/{include,lib}
    cd "$scratch" || return
    read -ra sources <<<"$2"
    unpack_sources "${sources[@]}" && "${@:3}" && echo "$2" >"$1"
)

# libcurl and libdebuginfod are loaded at run time, and their headers are the same everywhere.
# Usage: link_optional_headers FOLDER
link_optional_headers() {
    ln -sft "$1" /usr/include/x86_64-linux-gnu/curl
    ln -sft "$1/elfutils" /usr/include/elfutils/debuginfod.h
}
