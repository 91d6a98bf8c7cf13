#!/usr/bin/env bash
# Usage: measure.sh [--eigen FOLDER]... [--against REVISION] [FILTER]
# Prints the processor seconds that a few files take to compile at -O2. FILTER is a regular
# expression for the rows' labels.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

eigens=() revision='' filter=''
while (($# > 0)); do
  case $1 in
    --eigen) eigens+=("${2:?--eigen needs a folder}") && shift ;;
    --against) revision=${2:?--against needs a revision} && shift ;;
    *) filter=$1 ;;
  esac
  shift
done

exec 3>&2 # for the compiler, since `time` reports on 2

# seconds HEADER_FOLDER FILE [FLAG...]
seconds() {
  local TIMEFORMAT='%U %S'
  { time "${CXX:-g++}" -std=c++20 -O2 -march=native -fopenmp -w -I"$1" \
    -c "${@:2}" -o /dev/null 2>&3; } 2>&1 | awk '{ printf "%.1f", $1 + $2 }'
}

# row LABEL FILE [FLAG...]
row() {
  [[ $1 =~ $filter ]] || return 0
  local now before
  if [[ -z $revision ]]; then
    echo "| $1 | $(seconds ../../include "${@:2}") |"
    return
  fi
  seconds "$exported/include" "${@:2}" >"$exported/seconds" &
  now=$(seconds ../../include "${@:2}")
  wait $!
  before=$(<"$exported/seconds")
  echo "| $1 | $now | $before | $(awk "BEGIN { printf \"%.2f\", $now / $before }") |"
}

if [[ -n $revision ]]; then
  # Both compilers take turns on the core that this runs on, so that they meet the same noise.
  taskset --cpu-list --pid "$(awk '{ print $39 }' /proc/self/stat)" $$ >/dev/null
  exported=$(mktemp -d)
  trap 'rm -rf "$exported"' EXIT
  git -C ../.. archive --output="$exported/headers.tar" "$revision" include
  tar -xf "$exported/headers.tar" -C "$exported"
  printf '| file | seconds | at %s | ratio |\n|--|--:|--:|--:|\n' "$revision"
else
  printf '| file | seconds |\n|--|--:|\n'
fi
row '20 simple statements' twenty_statements.cpp
row '15 scientific kernels' ../lines/scientific.cpp
row 'a map, a reduction, a dense layer and a convolution' layers.cpp
# Eigen's times do not depend on the revision.
if [[ -z $revision ]]; then
  for eigen in "${eigens[@]}"; do
    row "the same with Eigen Tensor from $eigen" layers_eigen.cpp -I"$eigen"
  done
fi
row 'an expression of 50 terms' fifty_terms.cpp
row 'a small program with grad' gradient.cpp
row 'the same with weft::precompiled' gradient.cpp -DWEFT_PRECOMPILED
