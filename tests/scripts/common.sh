# shellcheck shell=bash
# Each other file here is one test, run from the repository's root. It passes by exiting 0.
set -euo pipefail

work=$(mktemp -d -t memtrace-test.XXXXXX)
trap 'rm -rf "$work"' EXIT
trap 'echo "$0: line $LINENO failed: $BASH_COMMAND" >&2' ERR
# A launched command would run as the user behind sudo, who cannot enter $work.
unset SUDO_UID SUDO_GID SUDO_USER
unset MAKEFLAGS MAKELEVEL MFLAGS
