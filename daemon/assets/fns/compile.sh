#!/bin/sh
# Usage: compile.sh
# Prints /karsa/config/source.ts as CommonJS, or says what is wrong with it and exits 1.
set -eu
# shellcheck source=daemon/assets/fns/common.sh
. /karsa/share/fns/common.sh
need node nodejs
need esbuild esbuild
exec node /karsa/share/fns/compile.cjs
