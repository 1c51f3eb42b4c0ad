#!/usr/bin/env bash
# Installs missing packages, builds rawprof, profiles fractal.py, and shows the answer.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/../tests/setup/common.sh"

show() {
    say "$*"
    "$@"
}

"$checkout/tests/setup/install.sh" demo
build build

export PATH=$checkout/build/bin:$PATH
mkdir -p "$checkout/build/demo"
cd "$checkout/build/demo"

show cc -O2 -g -shared -fPIC ../../samples/fractal.c -o libfractal.so
show rec -o run.raw --rate 1000 -- python3 ../../samples/fractal.py ./libfractal.so
show symb run.raw --symbols run.symraw
show conv --to flamegraph --no-lines -o run.svg
show conv --to speedscope -o run.speedscope.json
show conv --to pprof -o run.pb.gz
show conv --to html -o run.html

cat <<END

In $PWD:
  run.html, run.svg    open them in a web browser
  run.speedscope.json  open it at https://www.speedscope.app
  run.pb.gz            go tool pprof -http=localhost: run.pb.gz

END
show conv
