#!/bin/sh
# Runs a container that ends with the tenure:
#
#     tenure run ROLE -- run-container.sh [DOCKER-RUN-OPTION]... IMAGE -- COMMAND [ARG]...
#
# A container is a child of Docker's daemon, so tenure can neither suspend nor kill it. This one
# ends itself instead: when its stdin closes, or when no line has come on it for SILENCE seconds.
# Keep SILENCE below a tenth of the TTL. The image needs `sh` and `sleep`. Its entry point is not
# run, so name that in COMMAND.
set -eu
: "${TENURE_ROLE:?start this with: tenure run ROLE -- $0}"
SILENCE=${SILENCE:-4}

# The container's first process. When it exits, the kernel kills all the others.
# shellcheck disable=SC2016
guard='
exec 3<&0 </dev/null
"$@" 3<&- &
work=$!
(
    while :; do
        (sleep "$0"; kill -KILL "$work") &
        read -r line <&3 || break
        kill "$!"
        wait "$!" 2>/dev/null
    done
    kill -KILL "$work"
) &
for signal in HUP INT QUIT TERM USR1 USR2; do
    trap "again=1; kill -$signal $work" "$signal"
done
again=1
while [ "$again" ]; do again=; wait "$work"; code=$?; done
exit "$code"'

# The first `--` becomes the guard.
found=
for word; do
    shift
    if [ "$word" = -- ] && [ -z "$found" ]; then
        found=1
        set -- "$@" -c "$guard" "$SILENCE"
    else
        set -- "$@" "$word"
    fi
done
if [ -z "$found" ]; then
    echo "usage: $0 [DOCKER-RUN-OPTION]... IMAGE -- COMMAND [ARG]..." >&2
    exit 2
fi

# On one machine a successor starts at once, so it waits here until the last container has ended.
# Without --force, `docker rm` leaves a running one alone.
name=tenure-$(echo "$TENURE_STORE $TENURE_ROLE ${TENURE_SLOT:-0}" | cksum | cut -d ' ' -f 1)
while docker container inspect "$name" >/dev/null 2>&1; do
    docker rm "$name" >/dev/null 2>&1 || sleep 0.1
done

while echo 2>/dev/null; do sleep 0.5; done |
    docker run --interactive --rm --name "$name" --label "tenure.role=$TENURE_ROLE" --entrypoint sh "$@" &
client=$!
for signal in HUP INT QUIT TERM USR1 USR2; do
    # shellcheck disable=SC2064
    trap "again=1; kill -$signal $client || :" "$signal"
done
again=1
while [ "$again" ]; do
    again=
    wait "$client" && code=0 || code=$?
done
wait
exit "$code"
