#!/bin/sh
# Usage: script.sh MEMORY_MB
# Does with the #! line what the kernel would, since the fn has no execute bit.
set -eu
# shellcheck source=daemon/assets/fns/common.sh
. /karsa/share/fns/common.sh
read -r interpreter argument << END
$(sed -e 's/^[^!]*!//' -e 's/\r$//' -e q /karsa/config/fn)
END
if ! command -v "$interpreter" > /dev/null; then
  echo "the #! line names '$interpreter', which the server lacks; install it or change the line" >&2
  exit 1
fi
case "$interpreter $argument" in
  */node\ * | */nodejs\ *) reserve=$(node_reserve_mb "$interpreter" < /dev/null) ;;
  */env*\ node*) reserve=$(node_reserve_mb node < /dev/null || echo 0) ;;
  *) reserve=0 ;;
esac
bound_memory $(($1 + reserve))
exec "$interpreter" ${argument:+"$argument"} /karsa/config/fn
