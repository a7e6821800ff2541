#!/bin/sh
# Prints the agent's instructions, then the project's. Each CLI stops reading the project's instruction files
# once it is told to ignore the project's hooks and settings, so they are handed over this way.
cat /karsa/config/instructions.md
for file in AGENTS.md CLAUDE.md .claude/CLAUDE.md; do
  [ -f "$file" ] || continue
  if [ "$file" != AGENTS.md ] && cmp -s "$file" AGENTS.md; then continue; fi
  printf '\n\n# From the project'\''s %s\n\n' "$file"
  head -c 65536 "$file" | iconv -c -f UTF-8 -t UTF-8
done
exit 0
