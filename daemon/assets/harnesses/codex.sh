#!/bin/sh
# Usage: codex.sh PROGRAM
set -eu
# Codex's home is new at every launch, so nothing left there becomes its settings. Only its sessions last,
# and its login if it uses one.
export CODEX_HOME=/var/tmp/codex
mkdir -p "$CODEX_HOME" "$HOME/.codex/sessions"
ln -s "$HOME/.codex/sessions" "$CODEX_HOME/sessions"
[ -n "${OPENAI_API_KEY:-}" ] || ln -s "$HOME/.codex/auth.json" "$CODEX_HOME/auth.json"
cat /karsa/share/harnesses/codex.toml /karsa/config/codex.toml > "$CODEX_HOME/config.toml"
# shellcheck source=daemon/assets/harnesses/skills.sh
harness=codex . /karsa/share/harnesses/skills.sh
sh /karsa/share/harnesses/instructions.sh > "$CODEX_HOME/AGENTS.md"
exec "$@" app-server
