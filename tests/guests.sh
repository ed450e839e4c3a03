#!/bin/bash
# Runs integration tests on Debian's 6.1 and 6.12 at once, each in a QEMU guest. They must be built:
# see `make test-programs`.
#
# usage: tests/guests.sh [core|all]      core, the default, is listed in tests/guests.txt
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1

kernels=(6.1 6.12)
programs=build/tests/integration

run_core() {
    local kernel program pattern status=0
    while read -r kernel program pattern; do
        [[ $kernel == both || $(uname -r) == "$kernel".* ]] || continue
        tests/run --limit 300 --name "$pattern" "$programs/$program" | grep -v '^[0-9]* passed' ||
            status=1
    done <tests/guests.txt
    return "$status"
}

run_all() {
    local source all=()
    for source in tests/integration/*/*.c; do
        all+=("build/${source%.c}")
    done
    tests/run --limit 3600 "${all[@]}"
}

selection=${1:-core}
if [[ $selection != core && $selection != all ]]; then
    echo "usage: tests/guests.sh [core|all]" >&2
    exit 2
fi
if [[ -n ${MEMTRACE_TEST_GUEST-} ]]; then
    if [[ $selection == core ]]; then run_core; else run_all; fi
    exit
fi

logs=$(mktemp -d) || exit 1
trap 'rm -rf "$logs"' EXIT
declare -A guests
for kernel in "${kernels[@]}"; do
    tools/guest "$kernel" tests/guests.sh "$selection" >"$logs/$kernel" 2>&1 &
    guests[$kernel]=$!
done
status=0
for kernel in "${kernels[@]}"; do
    verdict=passed
    wait "${guests[$kernel]}" || verdict=FAILED status=1
    echo "Linux $kernel, $selection tests: $verdict"
    cat "$logs/$kernel"
done
exit "$status"
