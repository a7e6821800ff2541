#!/bin/sh
# Usage: acp.sh PROGRAM COMMAND INSTRUCTIONS ARGUMENT...
# Runs the shell line COMMAND or, if that is empty, PROGRAM. INSTRUCTIONS, if not empty, is a file below the home.
set -eu
program=$1 command=$2 instructions=$3
shift 3
# shellcheck source=daemon/assets/harnesses/skills.sh
harness=acp . /karsa/share/harnesses/skills.sh
if [ -n "$instructions" ]; then
  mkdir -p "$(dirname "$HOME/$instructions")"
  # Other conversations of this agent share the home, and each sandbox has its own /var/tmp.
  ln -sfT /var/tmp/instructions.md "$HOME/$instructions"
  sh /karsa/share/harnesses/instructions.sh > /var/tmp/instructions.md
fi
if [ -n "$command" ]; then exec bash -c "$command" acp "$@"; fi
exec "$program" "$@"
