#!/bin/sh
# Usage: compile.sh
# Prints /karsa/config/source.ts as CommonJS, or says what is wrong with it and exits 1.
set -eu
sh /karsa/share/jobs/need-node.sh > /dev/null
exec node /karsa/share/fns/compile.cjs
