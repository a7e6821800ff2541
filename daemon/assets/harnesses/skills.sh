#!/bin/sh
# Sourced by each launch script, with the driver's name in $harness, to put skills where that CLI looks for them.
if [ -d /agent/library/skills ]; then
  case "${harness:?}" in
    # With no settings sources, a plugin is the one place that it takes skills from.
    claude-code) set -- "$@" --plugin-dir=/agent/library ;;
    codex)
      mkdir -p "$CODEX_HOME/skills"
      ln -sT /agent/library/skills "$CODEX_HOME/skills/library"
      ;;
    opencode) export OPENCODE_CONFIG_CONTENT='{"skills": {"paths": ["/agent/library/skills"]}}' ;;
  esac
fi
