#!/bin/sh
# Deploys one commit at a time, and of those that wait only the newest: deploy.sh ENVIRONMENT COMMIT COMMAND...
# Every runner needs the same TENURE_STORE. URGENT=1 goes ahead, and gives way to no ordinary one.
set -eu
environment=$1 commit=$2
shift 2
exec tenure run "deploy/$environment" --store "${TENURE_STORE:?name a store that the runners share}" \
    --wait=1h --supersede --priority="${URGENT:-0}" --reason="deploying $commit" -- "$@"
