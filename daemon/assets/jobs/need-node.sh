#!/bin/sh
# Prints Node's version, or says how to get one that will do and exits 1.
set -eu
version=$(node --version 2> /dev/null || true)
major=${version%%.*}
if [ "${major#v}" -ge 26 ] 2> /dev/null && command -v npm > /dev/null; then exec echo "$version"; fi
echo "Karsa needs Node.js 26 and its npm under /usr or /usr/local, and finds ${version:-none} there." \
  "Install it from nodejs.org." >&2
exit 1
