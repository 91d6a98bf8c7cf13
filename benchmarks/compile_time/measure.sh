#!/usr/bin/env bash
# Usage: measure.sh EIGEN_FOLDER...
# Prints the processor seconds that each file beside this one takes to compile at -O2.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"

exec 3>&2 # for the compiler, since `time` reports on 2

# row LABEL FILE [FLAG...]
row() {
  local TIMEFORMAT='%U %S' times
  times=$({ time "${CXX:-g++}" -std=c++20 -O2 -march=native -fopenmp -w -I../../include \
    -c "${@:2}" -o /dev/null 2>&3; } 2>&1)
  awk -v label="$1" '{ printf "| %s | %.1f |\n", label, $1 + $2 }' <<<"$times"
}

printf '| file | seconds |\n|--|--:|\n'
row 'a map, a reduction, a dense layer and a convolution' layers.cpp
for eigen in "$@"; do
  row "the same with Eigen Tensor from $eigen" layers_eigen.cpp -I"$eigen"
done
row 'an expression of 50 terms' fifty_terms.cpp
row 'a small program with grad' gradient.cpp
row 'the same with weft::precompiled' gradient.cpp -DWEFT_PRECOMPILED
