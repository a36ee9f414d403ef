#!/usr/bin/env bash
# Shows that the simulator alone runs every branch of the claim's decision, and lists those that it does not.
# It takes the directory of an llvm-cov of the compiler's LLVM version, and perhaps a number of seeds.
set -euo pipefail
cd "$(dirname "$0")/.."
llvm=$1 work=target/coverage

# Stable Rust counts the two sides of each condition only with this variable.
RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Cinstrument-coverage -Zcoverage-options=branch' LLVM_PROFILE_FILE=/dev/null \
    cargo build --locked --profile quick --package tenure-sim --target-dir $work
LLVM_PROFILE_FILE=$work/seeds.profraw $work/quick/tenure-sim --seeds "${2:-10000}" >/dev/null
"$llvm/llvm-profdata" merge $work/seeds.profraw -o $work/seeds.profdata
cover() { "$llvm/llvm-cov" "$@" $work/quick/tenure-sim -instr-profile $work/seeds.profdata crates/tenure/src/claim/decision; }
cover report
cover export -format lcov | awk -F '[:,]' '
    $1 == "SF" { file = $2 }
    ($1 == "DA" && $3 == 0) || ($1 == "BRDA" && $5 + 0 == 0) { print "never ran: " file ":" $2; missed = 1 }
    END { exit missed }'
