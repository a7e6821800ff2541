#!/bin/sh
# Usage: opencode.sh PROGRAM
set -eu
# shellcheck source=daemon/assets/harnesses/skills.sh
harness=opencode . /karsa/share/harnesses/skills.sh
sh /karsa/share/harnesses/instructions.sh > /var/tmp/instructions.md

# Its settings come from Karsa's read-only folder alone, which also keeps it from fetching plugins at each start.
mkdir -p "$HOME/.config"
[ -L "$HOME/.config/opencode" ] || rm -rf "$HOME/.config/opencode"
rm -rf "$HOME/.opencode"
ln -sfT /karsa/config "$HOME/.config/opencode"

export OPENCODE_CONFIG=/karsa/share/harnesses/opencode.json OPENCODE_DISABLE_PROJECT_CONFIG=1
export OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1
export OPENCODE_DISABLE_SHARE=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 OPENCODE_PURE=1
export BUN_INSPECT_PRELOAD=/karsa/share/harnesses/opencode-guard.js
exec "$@" acp --pure
