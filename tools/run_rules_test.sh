#!/usr/bin/env bash
# Usage: run_rules_test.sh GRAFT FILE.rules [FLAG...]
exec "./$1" test "${@:2}"
