#!/usr/bin/env bash
# Installs whatever is missing, and says so first.
#
# Usage: tests/setup/install.sh PART
#   demo     the Debian packages that building and the demo take
#   test     also the test runners and, where it can, the extra tools and interpreters
#   package  the test runners, and the tools that build packages
#   windows  what building for Windows and testing under Wine take
#   vm       qemu, and Debian's kernel for it
#   arm64    a cross-compiler, qemu, and Debian's arm64 kernel, libraries and Python
#   arm64-pythons  the other versions of Python for that guest
#   arm64-musl     rec's libraries for it, built with musl from Debian's sources
#   musl     all the libraries likewise for x86-64, and a CPython
#   bench    as for test, and the peers
#   ci       as for test, and the linters
#
# What does not come from apt goes into $RAWPROF_TOOLS.
set -euo pipefail
# shellcheck source=tests/setup/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tests/setup/arm64.sh
source "$(dirname "$0")/arm64.sh"
# shellcheck source=tests/setup/libraries.sh
source "$(dirname "$0")/libraries.sh"
# shellcheck source=tests/setup/musl.sh
source "$(dirname "$0")/musl.sh"
# shellcheck source=tests/setup/windows.sh
source "$(dirname "$0")/windows.sh"

# Keep in step with NAMES in tests/e2e/harness/interpreters.py.
pythons=(2.7 3.6 3.7 3.8 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15)

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        say "There is no sudo here. As root, run: $*"
        return 1
    fi
}

# Prints the packages of the named lists that are not installed.
apt_missing() {
    local list
    for list; do
        read_list "apt-$list"
    done | grep -vxFf <(dpkg-query -Wf '${db:Status-Status} ${Package}\n' | sed -n 's/^installed //p')
}

apt_install() {
    local missing
    if ! have apt-get; then
        say "There is no apt here: see tests/setup/apt-*.txt for what to install"
        return
    fi
    mapfile -t missing < <(apt_missing "$@")
    ((${#missing[@]})) || return 0
    say "Installing with apt, as root: ${missing[*]}"
    # One unreachable source fails the update, but need not stop the installation.
    as_root sh -c "apt-get update -qq;
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ${missing[*]}"
}

# Usage: conda_install FOLDER PACKAGE|--OPTION=VALUE...
conda_install() {
    local prefix=$RAWPROF_TOOLS/$1 action=create package complete=true
    shift
    for package; do
        [[ $package == --* ]] && continue
        compgen -G "$prefix/conda-meta/${package%%[=<>]*}-[0-9]*.json" >/dev/null || complete=false
    done
    if $complete; then
        return
    elif [[ -d $prefix/conda-meta ]]; then
        action=install
    fi
    say "Installing from conda-forge into $prefix: $*"
    micromamba "$action" --yes --quiet --prefix "$prefix" --channel conda-forge "$@" && return
    say "micromamba could not install $*"
    return 1
}

install_python() {
    if compgen -G "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1.*[0-9]/bin/python" >/dev/null; then
        return
    elif [[ $1 == *t ]]; then
        conda_install "python-$1" "python-freethreading=${1%t}"
    else
        conda_install "python-$1" "python=$1"
    fi
}

# Usage: npm_install FOLDER PACKAGE@VERSION...
npm_install() {
    local prefix=$RAWPROF_TOOLS/$1 package complete=true
    shift
    for package; do
        [[ -d $prefix/node_modules/${package%@*} ]] || complete=false
    done
    if $complete; then
        return
    fi
    say "Installing from npm into $prefix: $*"
    npm install --loglevel=error --fetch-retries=0 --ignore-scripts --no-audit --no-fund \
        --prefix "$prefix" "$@"
}

# Unpacks the kernel, and the modules that share folders with the host. It is not installed.
# Usage: install_kernel FOLDER ARCHITECTURE [WRAPPER-OF-APT]
install_kernel() (
    prefix=$1
    [[ -f $prefix/vmlinuz ]] && exit
    package=$("${@:3}" apt-cache depends "linux-image-$2" | sed -n 's/ *Depends: //p')
    say "Unpacking into $prefix: $package"
    mkdir -p "$prefix"
    cd "$prefix"
    "${@:3}" apt-get download -qq "$package"
    dpkg-deb --fsys-tarfile ./*.deb | tar -x --transform 's|.*/||' --wildcards '*/vmlinuz-*' \
        '*/drivers/virtio/*.ko' '*/9p/*.ko' '*/netfs.ko' '*/fscache.ko'
    rm ./*.deb
    mv vmlinuz-* vmlinuz
)

# Runs a command whose failure is fatal only in CI.
if_possible() {
    "$@" && return
    say "Failed: $*. The tests that need it cannot run"
    ! in_ci
}

# Usage: can_use PROGRAM WHAT-IT-INSTALLS
can_use() {
    have "$1" && return
    say "There is no $1 here to install $2"
    if in_ci; then
        exit 1
    fi
    return 1
}

# go builds pprof on first use, which takes too long for a test.
build_pprof() {
    local cache=$RAWPROF_TOOLS/go-cache
    [[ -d $cache ]] && return
    say "Building Go's pprof into $cache"
    GOCACHE=$cache GOTOOLCHAIN=local GOPROXY=off "$(find_tool go)" tool -n pprof >/dev/null
}

install_extras() {
    local tools version pprof_builder
    if_possible apt_install extras
    if can_use micromamba "Go, libdwarf 2, IPython and more versions of Python"; then
        mapfile -t tools < <(read_list conda-tools)
        if_possible conda_install tools "${tools[@]}"
        if_possible build_pprof &
        pprof_builder=$!
        mapfile -t tools < <(read_list conda-apps)
        if_possible conda_install apps "${tools[@]}"
        if_possible conda_install numba python=3.12 numba
        if_possible conda_install libdwarf 'libdwarf-dev>=2'
        if_possible conda_install jupyter python=3.12 ipykernel
        for version in "${pythons[@]}"; do
            if_possible install_python "$version"
        done
        wait $pprof_builder
    fi
    if can_use npm speedscope; then
        if_possible npm_install speedscope speedscope@1.25.0
    fi
}

umask 022
case ${1:-} in
demo)
    apt_install build demo
    ;;
test)
    apt_install build demo test
    install_extras
    ;;
package)
    apt_install build demo test package
    if can_use micromamba "the tools that build wheels"; then
        mapfile -t tools < <(read_list conda-packaging)
        conda_install packaging "${tools[@]}"
    fi
    ;;
ci)
    apt_install build demo test extras ci
    install_extras
    npm_install javascript eslint@9 @eslint/js@9 prettier@3 typescript@5
    ;;
bench)
    apt_install build demo test extras bench
    install_extras
    ;;
windows)
    install_windows
    ;;
vm)
    apt_install vm
    install_kernel "$RAWPROF_TOOLS/kernel" amd64
    ;;
arm64)
    install_arm64
    install_musl_for_arm64
    ;;
arm64-pythons)
    install_arm64_pythons
    ;;
arm64-musl)
    install_recs_libraries aarch64
    ;;
musl)
    install_musl
    ;;
*)
    echo "usage: $0 demo|test|package|windows|vm|arm64[-pythons|-musl]|musl|bench|ci" >&2
    exit 2
    ;;
esac
