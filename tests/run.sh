#!/usr/bin/env bash
# Installs what is missing, builds, and runs tests.
#
# Usage: tests/run.sh [SUITE...] [-- PYTEST-OPTION...]
#   default    the unit tests and the quick end-to-end tests
#   bpf        those end-to-end tests again, with the other capture
#   slow       the other end-to-end tests: the rest of the matrix, and long runs
#   sanitize   the default suite under AddressSanitizer and UndefinedBehaviorSanitizer
#   libdwarf2  the symbolizer's tests, built with libdwarf 2 instead of the distribution's
#   package    the wheel, the static rec, cmake --install and the .deb
#   fresh      pip from git; and as root, the packages and the README in a new Debian system
#   windows    cross-builds, tests under Wine, and leaves a zip in build/windows
#   vm         the main jobs on Debian's kernel, under qemu
#   arm64      cross-builds into build/arm64, and tests on Debian's arm64 kernel, under qemu
#   arm64_short  the same for rec alone, on one interpreter
#   arm64_packages  the wheel, the .deb and a rec with musl, in that guest
#   musl       builds with musl, and tests on a CPython that uses it; and the musllinux wheel
#   mutations  the simulation, with each of six old races put back
#   fuzz       each fuzz target, for FUZZ_SECONDS (default 600)
#   bench      the benchmarks beside their peers; it wants a quiet machine
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/setup/common.sh"
script=$(realpath "$0")
cd "$checkout"

# Usage: unit_tests BUILD-FOLDER
unit_tests() {
    (cd "$1" && ctest --parallel "$(nproc)" --output-on-failure --no-tests=error)
}

# Usage: end_to_end_tests BUILD-FOLDER [PYTEST-OPTION...]
end_to_end_tests() {
    local python=$RAWPROF_TOOLS/tools/bin/python
    [[ -x $python ]] || python=/usr/bin/python3
    # A file's tests stay with one worker, since they share recordings.
    RAWPROF_BIN=$checkout/$1/bin "$python" -m pytest --numprocesses 2 --dist loadfile \
        --durations 10 "${@:2}" "${pytest_options[@]}"
}

suite_default() {
    build build -DRAWPROF_TESTS=ON
    unit_tests build
    end_to_end_tests build
}

suite_bpf() {
    build build -DRAWPROF_TESTS=ON
    end_to_end_tests build -m 'bpf and not slow'
}

suite_slow() {
    build build -DRAWPROF_TESTS=ON
    end_to_end_tests build -m slow
}

suite_sanitize() (
    # AddressSanitizer would forbid the core dumps of the programs that rec starts.
    export ASAN_OPTIONS=disable_coredump=0 UBSAN_OPTIONS=print_stacktrace=1
    build_with_sanitizers
    unit_tests build-sanitize
    end_to_end_tests build-sanitize
)

suite_libdwarf2() {
    local prefix=$RAWPROF_TOOLS/libdwarf
    if [[ ! -d $prefix ]]; then
        say "Skipped: libdwarf 2 is not installed"
        return
    fi
    build build-libdwarf2 -DCMAKE_PREFIX_PATH="$prefix"
    end_to_end_tests build-libdwarf2 -k symb
}

suite_package() {
    tests/setup/install.sh package
    build build
    end_to_end_tests build --numprocesses 0 tests/e2e/package "$@"
}

suite_fresh() {
    suite_package -m slow
}

suite_windows() {
    tests/setup/install.sh windows
    build build
    build_for_windows
    cpack --config build/windows/CPackConfig.cmake -B build/windows
    end_to_end_tests build tests/e2e/windows
}

suite_vm() {
    tests/setup/install.sh vm
    build build -DRAWPROF_TESTS=ON
    end_to_end_tests build --numprocesses 0 tests/e2e/vm
}

suite_arm64() {
    tests/setup/install.sh arm64
    tests/setup/install.sh arm64-pythons
    build build
    build_for_arm64
    end_to_end_tests build --numprocesses 0 -m "" tests/e2e/arm64
}

suite_arm64_short() {
    tests/setup/install.sh arm64
    build build
    build_for_arm64 rec simulate test_real_calls test_unwind
    end_to_end_tests build --numprocesses 0 tests/e2e/arm64
}

suite_arm64_packages() {
    for part in package arm64 arm64-musl; do
        tests/setup/install.sh $part
    done
    build build
    build_for_arm64
    cpack --config build/arm64/CPackConfig.cmake -B build/arm64
    build_with_musl build/arm64-musl aarch64 -DRAWPROF_ONLY_REC=ON
    end_to_end_tests build --numprocesses 0 tests/e2e/package/arm64
}

# Usage: build_with_musl FOLDER ARCHITECTURE [CMAKE-OPTION...]
build_with_musl() {
    build "$1" -DCMAKE_TOOLCHAIN_FILE="$checkout/tests/musl/toolchain.cmake" \
        -DRAWPROF_MUSL="$RAWPROF_TOOLS/musl/$2" "${@:3}"
}

suite_musl() {
    tests/setup/install.sh musl
    tests/setup/install.sh package
    build_with_musl build/musl x86_64
    # Once stripped, musl's entry point has no name: tests/e2e/musl has that test's twin.
    end_to_end_tests build/musl --python musl -m 'not slow' -k 'musl and not entry_point' \
        tests/e2e/test_{main_job,interpreters,memory_answers,musl}.py tests/e2e/musl \
        tests/e2e/package/musl
}

suite_mutations() {
    python3 tests/sim/mutations.py build-mutations
}

suite_fuzz() {
    tests/setup/install.sh ci
    build_fuzzers
    tests/fuzz/run.sh build-fuzz "${FUZZ_SECONDS:-600}"
}

suite_bench() {
    tests/setup/install.sh bench
    build build -DRAWPROF_TESTS=ON
    # One of the binaries that the symbolizer is measured on.
    CC=clang build build-clang
    end_to_end_tests build --numprocesses 0 -m "" tests/e2e/bench
    for benchmark in recorder symbolizer converter report memory tag_cost task_cost; do
        "$RAWPROF_TOOLS/tools/bin/python" "tests/bench/$benchmark.py"
    done
}

usage() {
    sed -n '2,/^set /s/^# \?//p' "$script"
}

suites=()
while (($#)) && [[ $1 != -- ]]; do
    if [[ $1 == -h || $1 == --help ]]; then
        usage
        exit
    elif ! declare -F "suite_$1" >/dev/null; then
        say "There is no suite '$1'"
        usage >&2
        exit 2
    fi
    suites+=("$1")
    shift
done
pytest_options=("${@:2}")

tests/setup/install.sh test
for suite in "${suites[@]:-default}"; do
    start=$SECONDS
    "suite_$suite"
    say "The suite '$suite' took $((SECONDS - start)) s"
done
