#!/bin/sh
# Usage: node.sh MEMORY_MB
set -eu
# shellcheck source=daemon/assets/fns/common.sh
. /karsa/share/fns/common.sh
sh /karsa/share/jobs/need-node.sh < /dev/null > /dev/null
bound_memory $(($1 + $(node_reserve_mb node < /dev/null)))
# Replies go to descriptor 3, so that a child process which prints cannot garble them.
exec node --max-old-space-size="$1" --v8-pool-size=1 --no-warnings /karsa/share/fns/runner.cjs 3>&1 1>&2
