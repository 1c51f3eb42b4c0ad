#!/usr/bin/env bash
# Runs fuzz targets, one for each core, from seeds that it makes.
#
# Usage: tests/fuzz/run.sh BUILD-FOLDER SECONDS [TARGET...]
# The corpora, the logs and any input that fails stay in BUILD-FOLDER/tests/fuzz.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/../setup/common.sh"
cd "$1/tests/fuzz"
seconds=$2
shift 2

make_seeds() {
    local source=$checkout/tests/workloads/native.c small=(-O2 -g -shared -fPIC -nostdlib)
    mkdir -p seeds/{fuzz_index,fuzz_object,fuzz_pe,fuzz_recording,fuzz_jit_names,fuzz_unwind_elf}
    for compiler in gcc clang; do
        for version in 4 5; do
            $compiler "${small[@]}" -gdwarf-$version "$source" -o "seeds/fuzz_object/$compiler$version"
        done
    done
    gcc "${small[@]}" -s -Wl,-z,noseparate-code "$source" -o seeds/fuzz_unwind_elf/stripped
    gcc "${small[@]}" -fno-asynchronous-unwind-tables -gz -Wl,-z,noseparate-code "$source" \
        -o seeds/fuzz_unwind_elf/compressed_debug_frame
    gcc "${small[@]}" -fno-asynchronous-unwind-tables -Wl,-z,noseparate-code "$source" \
        -o seeds/fuzz_unwind_elf/debug_frame
    cp -rT seeds/fuzz_unwind_elf seeds/fuzz_small_parsers
    printf __pyx_pw_3pkg_3mod_5Class_1method >seeds/fuzz_small_parsers/cython
    printf '%s\n' '1: FLOCK ADVISORY WRITE 1 08:01:3 0 EOF' '1: -> FLOCK ADVISORY WRITE 2 08:01:3 0 EOF' \
        '0: 0100007F:1F90 0100007F:0050 01 0:0 0:0 0 0 0 7' >seeds/fuzz_small_parsers/tables
    printf '7f00 10 first\n0x7f08 4 second\n' >seeds/fuzz_jit_names/lines
    gcc -O2 -g -c "$source" -o seeds/fuzz_object/relocatable
    cp seeds/fuzz_object/relocatable seeds/fuzz_jit_names
    gcc -D_GNU_SOURCE "$checkout/tests/workloads/publishing_jit.c" -o seeds/publishing_jit
    (cd seeds/fuzz_jit_names && rm -f jit-*.dump && ../publishing_jit anonymous jitdump)
    if have x86_64-w64-mingw32-gcc; then
        x86_64-w64-mingw32-gcc "${small[@]}" -w -x c - -lgcc -Wl,-e,c_entry -o seeds/fuzz_pe/a.dll \
            <<<'int c_entry(int n) { volatile int a[n]; return n ? c_entry(n - 1) + a[0] : 0; }'
        cp seeds/fuzz_pe/a.dll seeds/fuzz_object
    fi
    cp "$checkout"/tests/released/*.raw seeds/fuzz_recording
    python3 "$checkout/tests/fuzz/seeds.py" "$checkout/tests/released" seeds
    mkdir -p recorded
    ../../bin/rec -q --no-native -o recorded/tasks.raw -- \
        /usr/bin/python3 "$checkout/tests/workloads/tasks/shop.py" 0.1 2 >/dev/null
    ../../bin/rec -q --memory -o recorded/heap.raw -- /usr/bin/python3 -c 'kept = bytes(10**7)'
    ../../bin/symb -q --no-source recorded/tasks.raw
    ../../bin/symb -q --no-source recorded/heap.raw
    python3 "$checkout/tests/fuzz/seeds.py" recorded seeds
}

# A command for each interpreter, one a line. Usage: list_commands SCRIPT [ARGUMENT]
list_commands() {
    local python
    for python in /usr/bin/python3 "$RAWPROF_TOOLS"/python-3.{[89],1*}/bin/python \
        "${PYENV_ROOT:-$HOME/.pyenv}"/versions/3.{[89],1?}.*/bin/python; do
        [[ ! -x $python ]] || echo "exec '$python' '$1' ${2-}"
    done
}

# The commands that fuzz_tasks starts.
list_task_programs() {
    local python library script=$checkout/tests/fuzz/still_tasks.py
    list_commands "$script" asyncio
    python=$RAWPROF_TOOLS/apps/bin/python
    for library in gevent trio uvloop; do
        [[ ! -x $python ]] || echo "exec '$python' '$script' $library"
    done
}

# Usage: fuzz SECONDS TARGET
fuzz() {
    mkdir -p "corpus/$2" "seeds/$2"
    "./$2" -max_total_time="$1" -timeout=60 -artifact_prefix="$2-" "corpus/$2" "seeds/$2" \
        2>"$2.log" && echo "$2: $(tail -n 1 "$2.log")" && return
    echo "$2 failed: see $PWD/$2.log"
    return 1
}
export -f fuzz

make_seeds
RAWPROF_TASK_PROGRAMS=$(list_task_programs)
RAWPROF_HANG_PROGRAMS=$(list_commands "$checkout/tests/fuzz/still_locks.py")
export RAWPROF_TASK_PROGRAMS RAWPROF_HANG_PROGRAMS
(($#)) || mapfile -t all < <(find . -maxdepth 1 -name 'fuzz_*' -executable -type f -printf '%f\n')
printf '%s\n' "${@:-${all[@]}}" | xargs -n 1 -P "$(nproc)" bash -c 'fuzz "$@"' fuzz "$seconds"
