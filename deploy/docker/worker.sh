#!/bin/sh
# Stands in for your service: it says who is working, in a file that only the holder can write.
trap 'exit 0' TERM
while :; do
    tenure write /data/worker -- hostname
    sleep 1
done
