#!/bin/sh
# Usage: expect_error.sh SOURCE COMPILER [FLAG...]
# SOURCE starts with the line "// error: SENTENCE". Succeeds only if the compiler refuses SOURCE
# and its first error, the one a user reads, contains SENTENCE.
set -eu

source=$1
shift

sentence=$(sed -n '1s|^// error: ||p' "$source")
if [ -z "$sentence" ]; then
  echo "$source must start with the line '// error: SENTENCE'."
  exit 1
fi

if output=$(LC_ALL=C "$@" -fsyntax-only -fdiagnostics-color=never "$source" 2>&1); then
  echo "$source compiled. Expected the error: $sentence"
  exit 1
fi

# Clang is given a sentence that holds shapes in several parts.
first_error=$(printf '%s\n' "$output" | sed -En 's/^[^ ].*: (fatal )?error: //p' |
  sed -n '1s/"}, [^"]*{"//g;1p')
case $first_error in
  *"$sentence"*) ;;
  *)
    printf '%s\n\nExpected: %s\nGot first: %s\n' "$output" "$sentence" "$first_error"
    exit 1
    ;;
esac
