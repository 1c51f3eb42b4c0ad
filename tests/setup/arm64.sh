# shellcheck shell=bash
# What cross-building for aarch64 and its guest take. Source it from install.sh.
# Nothing for arm64 is installed on the host: packages are unpacked into $RAWPROF_TOOLS/arm64.

# Usage: arm64_apt apt-get|apt-cache ARGUMENT... It has a state of its own, with nothing installed.
arm64_apt() {
    local state=$RAWPROF_TOOLS/arm64/apt
    "$1" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$state" \
        -o Dir::State::status=/dev/null -o Dir::Cache="$state" -o Debug::NoLocking=true "${@:2}"
}

# Usage: arm64_unpack FOLDER PACKAGE... As on Debian, /bin, /lib and /sbin lead into /usr.
arm64_unpack() {
    local root=$1 archives=$RAWPROF_TOOLS/arm64/apt/archives folder package
    shift
    say "Unpacking into $root, for arm64: $*"
    mkdir -p "$archives/partial" "$archives/../lists/partial"
    for folder in bin lib sbin; do
        mkdir -p "$root/usr/$folder"
        ln -sfn "usr/$folder" "$root/$folder"
    done
    arm64_apt apt-get update -qq
    arm64_apt apt-get install -qq --download-only --no-install-recommends "$@"
    for package in "$archives"/*.deb; do
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
        rm "$package"
    done
}

install_arm64() {
    local prefix=$RAWPROF_TOOLS/arm64 packages
    apt_install arm64 vm
    mapfile -t packages < <(read_list arm64-root)
    if [[ ! -f $prefix/unpacked || $(<"$prefix/unpacked") != "${packages[*]}" ]]; then
        arm64_unpack "$prefix/root" "${packages[@]}"
        # As installing would. The host's Python is the same release, and is not emulated.
        /usr/bin/python3 -m compileall -qq -j0 -s "$prefix/root" -p / "$prefix"/root/usr/lib/python3.*
        echo "${packages[*]}" >"$prefix/unpacked"
    fi
    link_optional_headers "$prefix/root/usr/include"
    install_kernel "$prefix/kernel" arm64 arm64_apt
}

# Keep in step with tests/e2e/arm64/test_arm64_profiles.py.
install_arm64_pythons() {
    local version package
    can_use micromamba "more versions of Python for arm64" || return 0
    for version in 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t; do
        package=python=$version
        [[ $version == *t ]] && package=python-freethreading=${version%t}
        if_possible conda_install "arm64/pythons/$version" "$package" --platform=linux-aarch64
    done
}
