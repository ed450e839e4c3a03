# shellcheck shell=bash
# The packages that the tools need, by purpose. Each name must exist in both Debian 12 and 13.
# Sourced from the repository's root.

declare -A PACKAGES=(
    [build]="bpftool clang esbuild gcc libbpf-dev libc6-dev libcapstone-dev libdw-dev libelf-dev
        libiberty-dev libsqlite3-dev make pkgconf zlib1g-dev
        dpkg-dev libcurl4-openssl-dev libmicrohttpd-dev libncurses-dev"
    [lint]="eslint flake8 mypy node-typescript shellcheck"
    [test]="golang-go libclang-rt-dev libdebuginfod-dev nodejs
        binutils dwz g++ llvm libc6-dbg libcmocka-dev libjansson-dev libjemalloc-dev nginx-light
        python3 redis-server redis-tools sqlite3 util-linux valgrind
        libgoogle-perftools-dev libmimalloc-dev libxml2-utils musl-tools rustc
        chromium curl file firefox-esr fonts-dejavu-core google-perftools prometheus
        systemtap-sdt-dev tmux
        bash-completion bsdutils git groff-base iproute2 perl procps systemd zsh
        clang-19 gdb strace libucx0 postgresql default-jdk-headless python3-dev python3-greenlet"
    [guest]="busybox-static cpio kmod xz-utils"
    [guest-amd64]=qemu-system-x86
    [guest-arm64]=qemu-system-arm
    [cross]="g++-aarch64-linux-gnu gcc-aarch64-linux-gnu"
    [clang14]="clang-14 clang-format-14 clang-tidy-14"
    [chroot]="debian-archive-keyring debootstrap rsync"
    [bench]="bpftrace g++ heaptrack libjemalloc-dev python3 redis-server redis-tools sqlite3
        libgoogle-perftools-dev libmimalloc-dev linux-perf postgresql time
        chromium fonts-dejavu-core systemtap-sdt-dev"
)

# What tools/arm64 unpacks. It always takes `base`, which is enough to build memtrace and to run the
# tests of tools/check. `tests` is for all the other tests, and `native` for `make` in a guest.
# shellcheck disable=SC2034
declare -A ARM64_PACKAGES=(
    [base]="libbpf-dev libc6-dev libcapstone-dev libcurl4-openssl-dev libdw-dev libelf-dev
        libiberty-dev libmicrohttpd-dev libncurses-dev libsqlite3-dev zlib1g-dev
        libcmocka-dev libjansson-dev libjemalloc-dev libstdc++6
        base-files base-passwd bash busybox-static coreutils dash diffutils findutils grep gzip
        libc-bin mawk mount ncurses-base procps sed tar usr-is-merged util-linux
        python3 redis-server redis-tools sqlite3"
    [tests]="binutils curl default-jre-headless file g++ gdb google-perftools iproute2 libc6-dbg
        libgoogle-perftools-dev libmimalloc-dev libstd-rust-dev libucx0 musl-dev nginx-light
        python3-dev python3-greenlet strace systemtap-sdt-dev valgrind"
    [native]=${PACKAGES[build]}
)

# The packages that bring a service, and its name. The tests start servers of their own.
declare -A SERVICES=([nginx-common]=nginx [postgresql-common]=postgresql [prometheus]=prometheus
    [redis-server]=redis-server)

require_root() {
    ((EUID == 0)) && return
    echo "$0: this needs root: run it with sudo" >&2
    exit 1
}

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed* ]]
}

# Debian starts a service on installing it, and at each boot. Those that were there stay as they are.
install_without_services() (
    local package new=() policy=/usr/sbin/policy-rc.d status=0
    local no_cluster=/etc/postgresql-common/createcluster.d/memtrace-tests.conf temporary=()

    trap 'rm -f "${temporary[@]}"' EXIT
    for package in "${!SERVICES[@]}"; do
        is_installed "$package" || new+=("$package")
    done
    if [[ ! -e $policy && ! -L $policy ]]; then
        temporary+=("$policy")
        printf '#!/bin/sh\nexit 101\n' | install -m 755 /dev/stdin "$policy"
    fi
    # PostgreSQL's package would also create a database cluster.
    if [[ " $* " == *" postgresql "* ]]; then
        temporary+=("$no_cluster")
        echo 'create_main_cluster = false' | install -D -m 644 /dev/stdin "$no_cluster"
    fi
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "$@" || status=$?
    for package in "${new[@]}"; do
        is_installed "$package" || continue
        if command -v systemctl >/dev/null; then
            systemctl --quiet disable "${SERVICES[$package]}"
        else
            update-rc.d "${SERVICES[$package]}" disable
        fi
    done
    return "$status"
)

# usage: missing_packages PURPOSE...
missing_packages() {
    local purpose package

    for purpose; do
        for package in ${PACKAGES[$purpose]}; do
            is_installed "$package" || echo "$package"
        done
    done
}

# usage: install_packages PURPOSE...
install_packages() {
    local missing

    if ! command -v apt-get >/dev/null; then
        echo "$0: no apt-get here: assuming that the equivalents of tools/packages.sh are there" >&2
        return
    fi
    mapfile -t missing < <(missing_packages "$@")
    ((${#missing[@]})) || return 0
    require_root
    echo "installing ${missing[*]}" >&2
    apt-get update -qq >&2 && install_without_services "${missing[@]}" >&2
}
