#!/bin/sh
# Prints Node's version, or says how to get one that will do and exits 1.
set -eu
# As a sandbox sees it: sudo's PATH may lack /usr/local, and a link from there into /opt or a home leads nowhere.
PATH=/usr/local/bin:/usr/bin:/bin
case $(realpath -q "$(command -v node)") in
  /usr/*) version=$(node --version) || true ;;
  *) version= ;;
esac
major=${version%%.*}
if [ "${major#v}" -ge 26 ] 2> /dev/null && command -v npm > /dev/null; then exec echo "$version"; fi
echo "Karsa needs Node.js 26 and its npm under /usr or /usr/local, and finds ${version:-none} there." \
  "Unpack it from nodejs.org into /usr/local; a link to another place will not do." >&2
exit 1
