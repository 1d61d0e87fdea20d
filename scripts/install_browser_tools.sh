#!/usr/bin/env bash
# Installs Chromium and nginx for `make test-browser`, where apt can. Elsewhere, install them first.
set -euo pipefail
PATH="$PATH:/usr/sbin"
missing=()
[ -n "${CHROMIUM:-}" ] || command -v chromium > /dev/null || missing+=(chromium)
command -v nginx > /dev/null || missing+=(nginx-light)
[ ${#missing[@]} -eq 0 ] && exit 0
if [ "$(id -u)" -ne 0 ] || ! command -v apt-get > /dev/null; then
    echo "Install ${missing[*]}. CHROMIUM may give the path of another Chromium or Chrome." >&2
    exit 1
fi
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${missing[@]}" > /dev/null
