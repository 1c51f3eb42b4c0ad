# shellcheck shell=bash
# What the project's scripts share. Source it.

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)

# Root's tests also run the tools as another user, who cannot read root's cache folder.
# tests/e2e/harness/places.py has the same default.
if ((EUID == 0)); then
    export RAWPROF_TOOLS=${RAWPROF_TOOLS:-/opt/rawprof-tools}
else
    export RAWPROF_TOOLS=${RAWPROF_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/rawprof-tools}
fi

say() {
    printf '==> %s\n' "$*" >&2
}

have() {
    command -v "$1" >/dev/null
}

in_ci() {
    [[ ${CI:-} == true ]]
}

# Prints the path of a program: the set-up's own copy, else the one on PATH.
find_tool() {
    PATH=$RAWPROF_TOOLS/tools/bin:$PATH command -v "$1" || {
        say "$1 is not installed"
        return 1
    }
}

# Prints the entries of the list tests/setup/NAME.txt.
read_list() {
    sed -e 's/[[:space:]]*#.*//' -e '/^$/d' "$checkout/tests/setup/$1.txt"
}

# Usage: build FOLDER [CMAKE-OPTION...]. Warnings are errors in CI only.
# It builds everything, unless the caller has an array `targets`.
build() {
    local options=("${@:2}")
    if in_ci; then
        options+=(-DRAWPROF_WERROR=ON)
    fi
    say "Building in $1"
    cmake -S "$checkout" -B "$checkout/$1" --log-level=WARNING "${options[@]}"
    cmake --build "$checkout/$1" --parallel "$(nproc)" ${targets:+--target "${targets[@]}"}
}

build_with_sanitizers() {
    build build-sanitize -DRAWPROF_TESTS=ON -DRAWPROF_SANITIZE=ON
}

build_fuzzers() {
    CC=clang build build-fuzz -DRAWPROF_TESTS=ON -DRAWPROF_SANITIZE=ON -DRAWPROF_FUZZ=ON
}

# Usage: build_for_arm64 [TARGET...]
build_for_arm64() {
    local targets=("$@")
    build build/arm64 -DCMAKE_TOOLCHAIN_FILE="$checkout/tests/arm64/toolchain.cmake" \
        -DRAWPROF_ARM64_ROOT="$RAWPROF_TOOLS/arm64/root" -DRAWPROF_STATIC=ON -DRAWPROF_TESTS=ON
}

build_for_windows() {
    build build/windows -DCMAKE_TOOLCHAIN_FILE="$checkout/tests/windows/toolchain.cmake" \
        -DCMAKE_PREFIX_PATH="$RAWPROF_TOOLS/windows/libraries" -DRAWPROF_TESTS=ON
}
