#!/bin/bash
# Runs integration tests in several QEMU guests at once. They must be built, as tools/check does.
#
# usage: tests/guests.sh [core|all] [KERNEL...]
#
# The kernels are those of tools/guest: by default 6.1, 6.12 and, on x86-64, 6.12-arm64. A kernel for
# this machine's CPU runs the core tests of tests/guests.txt, or else every integration test. One
# whose name has arm64 runs those of tests/guests-arm64.txt.
set -uo pipefail
cd "$(dirname "$0")/.." || exit 1

# Each line of the input has a tag, a program and a pattern. Those whose tag matches $1 are run.
run_list() {
    local tag program pattern status=0
    while read -r tag program pattern; do
        [[ $tag =~ ^($1)$ ]] || continue
        case $program in
        scripts/*) program=tests/$program ;;
        unit/*) program=$BUILD/tests/$program ;;
        *) program=$BUILD/tests/integration/$program ;;
        esac
        tests/run --limit "$2" --name "${pattern:-*}" "$program" | grep -v '^[0-9]* passed' ||
            status=1
    done
    return "$status"
}

run_every_program() {
    local source all=()
    for source in tests/integration/*/*.c tests/integration/*/arch/"$machine"/*.c; do
        [[ ! -e $source ]] || all+=("$BUILD/${source%.c}")
    done
    tests/run --limit 3600 "${all[@]}"
}

selection=${1:-core}
kernels=("${@:2}")
machine=$(uname -m | sed s/aarch64/arm64/)
if [[ $selection != core && $selection != all ]]; then
    echo "usage: tests/guests.sh [core|all] [KERNEL...]" >&2
    exit 2
fi
if [[ -n ${MEMTRACE_TEST_GUEST-} ]]; then
    case $selection,$2 in
    core,*arm64*) run_list core 300 <tests/guests-arm64.txt ;;
    all,*arm64*) run_list 'core|more' 3600 <tests/guests-arm64.txt ;;
    core,*) run_list "both|$2" 300 <tests/guests.txt ;;
    all,*) run_every_program ;;
    esac
    exit
fi

if ((${#kernels[@]} == 0)); then
    kernels=(6.1 6.12)
    [[ $machine == arm64 ]] || kernels+=(6.12-arm64)
fi
# The core tests need no windows, and share the machine with other guests.
[[ $selection == all ]] || export MEMTRACE_GUEST_THREADS=single
logs=$(mktemp -d) || exit 1
trap 'rm -rf "$logs"' EXIT
declare -A guests
for kernel in "${kernels[@]}"; do
    folder=build
    [[ $kernel != *arm64* || $machine == arm64 ]] || folder=build/arm64
    tools/guest "$kernel" env BUILD="$folder" tests/guests.sh "$selection" "$kernel" \
        >"$logs/$kernel" 2>&1 &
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
