#!/usr/bin/env bash
# Usage: fetch-image-inputs.sh FOLDER
# Downloads a base system and the wheels, so that the tests can build the image with no network and no registry.
set -euo pipefail
folder=$1
rm -rf "$folder"
mkdir -p "$folder"
debootstrap --variant=minbase --include=python3-venv bookworm "$folder/base" > "$folder/debootstrap.log"
rm -rf "$folder"/base/var/cache/apt/* "$folder"/base/var/lib/apt/lists/*
tar --create --file "$folder/base.tar" --directory "$folder/base" .
rm -rf "$folder/base"
# FlowIO may be on offer only as source.
.venv/bin/pip wheel --quiet --no-deps --constraint requirements/runtime.txt --wheel-dir "$folder/wheels" flowio
.venv/bin/pip download --quiet --python-version 3.11 --only-binary :all: --dest "$folder/wheels" \
  --find-links "$folder/wheels" --requirement requirements/runtime.txt hatchling
touch "$folder/fetched"
