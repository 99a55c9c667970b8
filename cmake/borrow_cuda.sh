#!/usr/bin/env bash
# usage: borrow_cuda.sh LENDER BORROWER NVCC ARGUMENT...
#
# Stands in front of nvcc in the build folder BORROWER, and copies the output from the build folder LENDER.
# It runs nvcc if the lender has no such file, or if the command is particular to the borrower.

set -euo pipefail

lender=$1 borrower=$2
shift 2

previous=
for argument in "$@"; do
  case $previous in
    -o) output=$argument ;;
    -MF) depfile=$argument ;;
  esac
  case $argument in
    *-fsanitize=* | -D*"$borrower"*) exec "$@" ;;
  esac
  previous=$argument
done

original=$lender/$(realpath -m --relative-to="$borrower" "$output")
[[ -f $original ]] || exec "$@"
cp "$original" "$output"
echo "${output// /\\ }: ${original// /\\ }" >"$depfile"
