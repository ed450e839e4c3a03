# shellcheck shell=bash
# Packages for Debian releases or CPUs other than this machine's. They come from the mirror that apt is
# configured with, and are checked against Debian's keys.

DEBIAN_KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

# usage: debian_mirror [LABEL]
# Prints nothing if apt has no such source, as on Ubuntu. The other label is Debian-Security.
debian_mirror() {
    # shellcheck disable=SC2016 # apt expands it.
    apt-get indextargets --format '$(REPO_URI)' "Label: ${1:-Debian}" 2>/dev/null | sed -n 1p
}

# usage: debian_sources CODENAME
debian_sources() {
    local mirror security
    [[ -n $(debian_mirror) ]] || flock "$0" apt-get update -qq >&2
    mirror=$(debian_mirror) security=$(debian_mirror Debian-Security)
    if [[ -z $mirror ]]; then
        echo "$0: apt has no source of Debian packages to get $1 from" >&2
        return 1
    fi
    echo "deb [signed-by=$DEBIAN_KEYRING] $mirror $1 main"
    [[ -z $security ]] || echo "deb [signed-by=$DEBIAN_KEYRING] $security $1-security main"
}

# usage: archive_open CODENAME FOLDER [ARCHITECTURE]
# Reads that release's lists of packages into FOLDER, and leaves the machine's own lists alone.
archive_open() {
    mkdir -p "$2"/{lists/partial,sources.list.d,preferences.d}
    debian_sources "$1" >"$2/sources.list" || return
    touch "$2/status"
    archive_options=(-o Dir::Etc::SourceList="$2/sources.list" -o Dir::State::Lists="$2/lists"
        -o Dir::Etc::SourceParts="$2/sources.list.d" -o Dir::State::Status="$2/status"
        -o Dir::Etc::Preferences="$2/preferences" -o Dir::Etc::PreferencesParts="$2/preferences.d"
        -o Dir::Cache="$2" -o Acquire::Languages=none -o APT::Sandbox::User=root
        -o Dir::Cache::pkgcache=pkgcache.bin -o Dir::Cache::srcpkgcache=srcpkgcache.bin)
    [[ -z ${3-} ]] || archive_options+=(-o APT::Architecture="$3" -o APT::Architectures="$3")
    archive apt-get update -qq --error-on=any
}

# usage: archive apt-get|apt-cache ARGUMENT...
archive() {
    "$1" "${archive_options[@]}" "${@:2}"
}

# usage: unpack_clang_14 FOLDER
# Debian 13 has no clang 14, but that of Debian 12 runs there. This makes FOLDER/clang-14,
# clang-format-14 and clang-tidy-14.
unpack_clang_14() (
    local work package tool
    work=$(mktemp -d)
    trap 'rm -rf "$work"' EXIT
    echo "unpacking clang 14 of Debian 12 into $1" >&2
    archive_open bookworm "$work/apt" || exit
    (cd "$work" && archive apt-get -qq download clang-14 clang-format-14 clang-tidy-14 \
        libclang-common-14-dev libclang-cpp14 libllvm14) || exit
    mkdir -p "$1"
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$1" || exit
    done
    for tool in clang-format clang-tidy clang; do
        install -m 755 /dev/stdin "$1/$tool-14" <<'WRAPPER'
#!/bin/sh
usr=$(dirname "$0")/usr
export LD_LIBRARY_PATH="$usr/lib/$(uname -m)-linux-gnu:$usr/lib/llvm-14/lib"
exec "$usr/lib/llvm-14/bin/$(basename "$0" -14)" "$@"
WRAPPER
    done
)

# Lint uses version 14 everywhere, since no two versions agree. The BPF programs are also loaded as
# clang 14 builds them.
install_clang_14() {
    command -v apt-get >/dev/null || return 0
    ! type -P clang-14 clang-format-14 clang-tidy-14 >/dev/null || return 0
    [[ ! -x build/clang-14/clang-14 ]] || return 0
    apt-get update -qq >&2
    if [[ $(LC_ALL=C apt-cache policy clang-14) == *Candidate:\ [0-9]* ]]; then
        install_packages clang14
    else
        unpack_clang_14 build/clang-14
    fi
}
