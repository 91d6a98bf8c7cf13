#!/usr/bin/env bash
# ./run must wait while apt is locked, and only then. All that it calls here is a stand-in.
set -euo pipefail

run=$(dirname "$(readlink -f "$0")")/../run
MOCKS=$(mktemp -d)
export MOCKS
trap 'rm -rf "$MOCKS"' EXIT

mock() {
  { echo '#!/usr/bin/env bash' && cat; } >"$MOCKS/$1"
  chmod +x "$MOCKS/$1"
}
mock dpkg-query <<<'exit 1'
mock sleep <<<'exit 0'
mock sudo <<<'exec "$@"'
mock clang-format-19 <<'END'
echo format >>"$MOCKS/calls"
END
# Each action fails twice with $FAILURE, which is in English only if it was asked to be.
mock apt-get <<'END'
echo "$2" >>"$MOCKS/calls"
(($(grep -c "$2" "$MOCKS/calls") <= 2)) || exit 0
if [[ ${LC_ALL:-} == C ]]; then echo "E: $FAILURE" >&2; fi
exit 100
END

# expect FAILURE CALLS MESSAGE
expect() {
  rm -f "$MOCKS/calls"
  local output calls
  output=$(FAILURE=$1 PATH=$MOCKS:$PATH env -u LC_ALL "$run" format some.cpp 2>&1)
  calls=$(xargs <"$MOCKS/calls")
  if [[ $calls != "$2" || $output != *"$1"* || $output != *"$3"* ]]; then
    printf 'expected "%s" and "%s", but got "%s" and:\n%s\n' "$2" "$3" "$calls" "$output"
    exit 1
  fi
}
expect 'Could not get lock /var/lib/apt/lists/lock. It is held by process 7 (apt-get)' \
  'update update update install install install format' 'waiting for apt'
expect 'Unable to locate package clang-format-19' 'update install format' 'could not install'
