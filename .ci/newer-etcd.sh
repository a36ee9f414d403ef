#!/usr/bin/env bash
# Unpacks the etcd of Debian 13 into the given directory, as usr/bin/etcd. The system's stays as it is.
set -euo pipefail

[ ! -x "$1/usr/bin/etcd" ] || exit 0
mkdir -p "$1/lists/partial"
cd "$1"
# shellcheck disable=SC2016 # apt expands this variable itself.
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
apart=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD" -o APT::Sandbox::User=root)
apt-get "${apart[@]}" update
apt-get "${apart[@]}" download etcd-client/trixie etcd-server/trixie
for package in *.deb; do
    dpkg-deb --extract "$package" .
done
