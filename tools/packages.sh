# shellcheck shell=bash
# The Debian 12 packages that the tools need, by purpose. Sourced from the repository's root.

declare -A PACKAGES=(
    [build]="bpftool clang gcc libbpf-dev libc6-dev libcapstone-dev libdw-dev libelf-dev
        libiberty-dev libjansson-dev libsqlite3-dev make pkgconf zlib1g-dev
        libcurl4-openssl-dev libmicrohttpd-dev libncurses-dev"
    [lint]="clang-format clang-tidy eslint flake8 mypy node-typescript shellcheck"
    [test]="golang-go libclang-rt-dev libdebuginfod1 nodejs
        binutils dwz g++ llvm libc6-dbg libcmocka-dev libjemalloc-dev nginx-light python3
        redis-server redis-tools sqlite3 util-linux valgrind
        libgoogle-perftools-dev libmimalloc-dev libxml2-utils musl-tools rustc
        chromium curl fonts-dejavu-core google-perftools prometheus systemtap-sdt-dev tmux"
    [guest]="busybox-static cpio kmod qemu-system-x86 xz-utils"
    [bench]="bpftrace g++ heaptrack libjemalloc-dev python3 redis-server redis-tools sqlite3
        libmimalloc2.0 libtcmalloc-minimal4 linux-perf"
)

require_root() {
    ((EUID == 0)) && return
    echo "$0: tracing needs root: run it with sudo" >&2
    exit 1
}

# usage: install_packages PURPOSE...
install_packages() {
    local purpose package missing=()

    if ! command -v apt-get >/dev/null; then
        echo "$0: no apt-get here: assuming that the equivalents of tools/packages.sh are there" >&2
        return
    fi
    for purpose; do
        for package in ${PACKAGES[$purpose]}; do
            [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
                missing+=("$package")
        done
    done
    ((${#missing[@]})) || return 0
    echo "installing ${missing[*]}" >&2
    apt-get update -qq >&2
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}" >&2
}
