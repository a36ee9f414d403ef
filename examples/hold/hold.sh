#!/usr/bin/env bash
# Works in short steps for as long as this process holds the role, and no longer.
# hold's stdin closes when this script ends, however it ends, and that releases the role.
coproc HOLD { tenure hold worker --wait; }
exec {events}<&"${HOLD[0]}"

held=false
while true; do
    if read -r -t 0 -u "$events" || ! $held; then
        read -r -u "$events" line || exit 1
        case $(jq -r .event <<<"$line") in
            acquired | verified) held=true ;;
            unverified) held=false ;;
            lost) exit 1 ;;
        esac
    else
        echo working
        sleep 0.1
    fi
done
