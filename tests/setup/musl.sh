# shellcheck shell=bash disable=SC2154
# The musl half of install.sh, which sources it. It fills $RAWPROF_TOOLS/musl:
#   x86_64/   a compiler, and the headers and static libraries that a build takes
#   aarch64/  the same, for rec alone
#   python/   CPython for x86-64, in the shape that Alpine gives it

musl_python=$RAWPROF_TOOLS/musl/python

# Writes bin/cc, which is like musl-gcc. That one cannot link a static PIE, leaves out the build id,
# and finds no kernel headers, since they lie among glibc's.
# Usage: make_musl_compiler ARCHITECTURE ROOT [OPTION...], where ROOT holds Debian's musl-dev.
make_musl_compiler() {
    local prefix=$RAWPROF_TOOLS/musl/$1 lib=$2/usr/lib/$1-linux-musl
    mkdir -p "$prefix"/{bin,include}
    ln -sft "$prefix/include" "$2"/usr/include/{linux,asm-generic,"$1-linux-gnu/asm"}
    sed "s|/usr/|$2&|g" "$lib/musl-gcc.specs" >"$prefix/musl.specs"
    sed "s|@LIB@|$lib|g" "$checkout/tests/musl/static-pie.specs" >"$prefix/static-pie.specs"
    printf '#!/bin/sh\nexec %s "$@"\n' "$(printf "'%s' " "$1-linux-gnu-gcc" \
        -specs="$prefix"/{musl,static-pie}.specs -idirafter "$prefix/include" -L"$prefix/lib" \
        "${@:3}")" >"$prefix/bin/cc"
    chmod +x "$prefix/bin/cc"
}

# Adds musl to the arm64 guest's files, without the native compiler that musl-dev depends on.
install_musl_for_arm64() (
    root=$RAWPROF_TOOLS/arm64/root
    if [[ ! -d $root/usr/include/aarch64-linux-musl ]]; then
        say "Unpacking into $root, for arm64: musl musl-dev"
        cd "$RAWPROF_TOOLS/arm64/apt/archives" || return
        arm64_apt apt-get download -qq -o APT::Sandbox::User="$(id -un)" musl musl-dev
        for package in musl*.deb; do
            dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
            rm "$package"
        done
    fi
    # Debian's libgcc would ask glibc which atomic instructions there are.
    make_musl_compiler aarch64 "$root" -mno-outline-atomics
)

# Usage: build_for_musl ARCHITECTURE STAMP 'SOURCE-PACKAGE...' COMMAND...
build_for_musl() {
    local prefix=$RAWPROF_TOOLS/musl/$1
    libraries=$prefix host=$1-linux-musl cc="$prefix/bin/cc -fPIC" ar=$1-linux-gnu-ar \
        build_from_sources "${@:2}"
}

build_recs_libraries() {
    build_zlib && build_zstd && build_elfutils && build_libbpf && build_libmd && build_protobuf_c
}

build_other_libraries() {
    build_sqlite &
    build_libiberty && build_libdwarf && build_liblzma && build_pcre2 && wait $!
}

# Usage: install_recs_libraries ARCHITECTURE
install_recs_libraries() {
    apt_install build musl
    build_for_musl "$1" "$RAWPROF_TOOLS/musl/$1/.ready-rec" \
        'elfutils libbpf libmd libzstd protobuf-c zlib' build_recs_libraries
}

# Prints a Modules/Setup.local with what the tests and pip import.
list_python_modules() {
    local names='_asyncio|_blake2|_contextvars|_csv|_md5|_posixsubprocess|_queue|_random|_sha[0-9]+'
    names+='|_socket|_struct|array|binascii|fcntl|math|mmap|resource|select|termios|unicodedata'
    names+='|_heapq|_json|_xxsubinterpreters'
    echo '*shared*'
    sed -nE "s/^#(($names) )/\\1/p" Modules/Setup
    echo 'zlib zlibmodule.c -lz'
    echo 'pyexpat pyexpat.c'
    echo '_ctypes _ctypes/_ctypes.c _ctypes/callbacks.c _ctypes/callproc.c _ctypes/stgdict.c' \
        '_ctypes/cfield.c -lffi -DHAVE_FFI_PREP_CIF_VAR -DHAVE_FFI_PREP_CLOSURE_LOC' \
        '-DHAVE_FFI_CLOSURE_ALLOC'
}

# Alpine's Python is a stripped libpython, built with a profile. That puts the instructions which
# the training did not run into a .cold part of the evaluator, far from the rest. Here the evaluator
# alone is trained, and only on starting up. The sources are upstream's, without Debian's patches.
build_musl_python() (
    build_libffi || return
    tar -xf python3.*.orig.tar.gz && cd Python-3.*/ || return
    list_python_modules >Modules/Setup.local
    ./configure --quiet --build=x86_64-linux-gnu --prefix="$musl_python" --enable-shared \
        --with-pkg-config=no CC="$cc" OPT='-O1 -w -DNDEBUG -fwrapv' \
        LDFLAGS="-Wl,--build-id,--eh-frame-hdr,-rpath,$musl_python/lib" >/dev/null 2>&1 || return
    make=(make --silent -j "$(nproc)")
    "${make[@]}" Python/ceval.o EXTRA_CFLAGS='-O2 -fprofile-generate' &&
        "${make[@]}" _bootstrap_python SYSLIBS=-lgcov &&
        ./_bootstrap_python Programs/_freeze_module.py os Lib/os.py /dev/null &&
        rm Python/ceval.o &&
        "${make[@]}" Python/ceval.o EXTRA_CFLAGS='-O2 -fprofile-use' &&
        "${make[@]}" altbininstall oldsharedmods >/dev/null || return

    version=$(sed -n 's/^VERSION=\s*//p' Makefile)
    library=$musl_python/lib/python$version
    mkdir -p "$library/lib-dynload" "$musl_python/debug"
    tar -C Lib -c --exclude={test,idlelib,lib2to3,tkinter} . | tar -C "$library" -x
    cp "$(cat pybuilddir.txt)"/_sysconfigdata*.py "$library"
    cp Modules/*.so "$library/lib-dynload"
    ln -sf "python$version" "$musl_python/bin/python"
    # The tests learn from this copy where the .cold part is.
    cp libpython"$version".so.1.0 "$musl_python/debug"
    strip "$musl_python"/{bin/python"$version",lib/libpython*.so.1.0} "$library"/lib-dynload/*.so
)

install_musl() {
    local prefix=$RAWPROF_TOOLS/musl/x86_64 version
    apt_install build test extras musl
    make_musl_compiler x86_64 ""
    install_recs_libraries x86_64
    build_for_musl x86_64 "$prefix/.ready" 'dwarfutils libiberty pcre2 sqlite3 xz-utils' \
        build_other_libraries
    link_optional_headers "$prefix/include"
    version=$(basename "$(realpath /usr/bin/python3)")
    build_for_musl x86_64 "$musl_python/.ready" "libffi $version" build_musl_python
}
