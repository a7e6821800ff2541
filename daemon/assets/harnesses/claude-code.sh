#!/bin/sh
# Usage: claude-code.sh PROGRAM ARGUMENT...
set -eu
# shellcheck source=daemon/assets/harnesses/skills.sh
harness=claude-code . /karsa/share/harnesses/skills.sh
sh /karsa/share/harnesses/instructions.sh > /var/tmp/instructions.md

export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1
export CLAUDE_CODE_DISABLE_ATTACHMENTS=1 CLAUDE_CODE_MAX_RETRIES=6 ENABLE_TOOL_SEARCH=false

# The sandbox is the permission system. The tools left out would wake it between runs, when it has no model,
# or write to .git. Without the snapshot flag, a resumed session would keep its first instructions.
exec "$@" --print --verbose --input-format stream-json --output-format stream-json \
  --replay-user-messages --include-partial-messages --dangerously-skip-permissions \
  --setting-sources '' --strict-mcp-config --mcp-config /karsa/config/mcp.json \
  --disallowed-tools CronCreate,CronDelete,CronList,ScheduleWakeup,Monitor,EnterWorktree,ExitWorktree \
  --append-system-prompt-file /var/tmp/instructions.md --system-prompt-snapshot off
