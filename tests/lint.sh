#!/usr/bin/env bash
# Runs every linter, on the files named or else on all that git does not ignore.
#
# Usage: tests/lint.sh [--fix] [FILE...]
#   --fix  reformat the files first
#
# clang-tidy needs the builds that `tests/run.sh default windows arm64_short` leaves.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/setup/common.sh"

fix=false
if [[ ${1:-} == --fix ]]; then
    fix=true
    shift
fi
if (($#)); then
    files=$(realpath -e --relative-to="$checkout" -- "$@")
else
    files=$(git -C "$checkout" ls-files --cached --others --exclude-standard)
fi
cd "$checkout"

failed=()

# Usage: lint PATTERN BATCH-SIZE TOOL [OPTION...]
# Runs the tool on the files that match the Perl-style pattern, batches in parallel.
lint() {
    local tool matching
    matching=$(grep -P "$1" <<<"$files") || return 0
    say "${*:3}"
    tool=$(find_tool "$3")
    xargs -d '\n' -n "$2" -P "$(nproc)" "$tool" "${@:4}" <<<"$matching" 2>&1 |
        sed '/^[0-9]* warnings\? generated\.$/d' || failed+=("$3")
}

all=100000
PATH=$RAWPROF_TOOLS/javascript/node_modules/.bin:$PATH
prettier=(prettier --log-level warn --tab-width 4 --print-width 100)
if $fix; then
    lint '\.(m?js|css)$' $all "${prettier[@]}" --write
    lint '\.(cc?|h)$' $all clang-format -i
    lint '\.py$' $all ruff check --quiet --fix-only
    lint '\.py$' $all ruff format --quiet
fi
lint '\.(cc?|h)$' $all clang-format --dry-run --Werror
lint '\.py$' $all ruff check --quiet
lint '\.py$' $all ruff format --quiet --diff
lint '^(?!tests/(e2e|unit|workloads)/).*\.py$' $all mypy --strict --no-error-summary
lint '\.(m?js|css)$' $all "${prettier[@]}" --check
lint '\.js$' $all eslint --config .eslint.config.mjs
lint '\.js$' $all tsc --allowJs --checkJs --strict --noEmit --skipLibCheck --target es2022
lint '\.(ba)?sh$|^\.ci/run$' $all shellcheck --external-sources
lint . $all python3 tests/structure.py
lint '^(?!.*(windows/|aarch64[/.]|unwind/pe/module|\.bpf\.)).*\.c$' 1 clang-tidy --quiet -p build
lint '\.bpf\.c$' 1 clang-tidy --quiet -p build/recorder/linux/bpf
lint '(windows/|unwind/pe/module).*\.c$' 1 clang-tidy --quiet -p build/windows
# clang 14 has no -fstack-clash-protection for aarch64.
lint 'aarch64(/.*)?\.c$' 1 clang-tidy --quiet -p build/arm64 \
    --extra-arg=-Wno-unused-command-line-argument

if ((${#failed[@]})); then
    say "Failed: ${failed[*]}"
    exit 1
fi
