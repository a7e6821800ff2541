"""Agents that follow a shell script in place of a model, for tests of how agents work together."""

import json

from karsa import wait_until

# The persona is the script. It finds its prompt in $PROMPT, and the last message's id in $ID.
PUPPET = (
    r"""all=$(sed '1,/^# Your persona/d'); export PROMPT=$(echo "$all" | sed -n '/^\[karsa /,$p');"""
    r"""export ID=$(echo "$PROMPT" | sed -n 's/^\[karsa from=[^ ]* id=\([^ ]*\).*/\1/p' | tail -n 1);"""
    r"""exec bash -c "$(echo "$all" | sed '/^\[karsa /,$d')" 2>&1"""
)
FIRST_COMMIT = "git -c user.name=Owner -c user.email=owner@example.invalid commit -qm first"


class Team:
    def __init__(self, client):
        self.me = client
        client.user.sh(f"echo one > a.txt; git add .; {FIRST_COMMIT}", client.path)
        client.install("command", settings=[f"command={PUPPET}"])

    def add(self, handle, script="echo ok", workspace=None):
        agent = self.me.json("agent", "create", handle, "--app", "command", "--persona", script)
        if workspace:
            self.me.run("workspace", "join", workspace, handle)
        return agent["id"]

    def does(self, handle, line, **options):
        """Runs a command as the agent, outside any conversation."""
        return self.me.inside(line, f"@{handle}", **options)

    def gets(self, handle, line):
        return json.loads(self.does(handle, f"karsa --json {line}").stdout)

    def roster(self):
        return {entry["handle"]: entry for entry in self.me.call("agent/list")}

    def rest(self):
        wait_until(lambda: not {"working", "starting"} & {entry["state"] for entry in self.roster().values()}, 120)

    def turns(self, handle):
        agent = self.roster()[handle]["id"]
        return [run for run in self.me.runs() if run["user_id"] == agent and run["trigger"] != "exec"]

    def prompts(self, handle):
        logs = [self.me.call("run/log", id=run["id"])["entries"] for run in self.turns(handle)]
        return ["\n".join(entry["text"] for entry in log if entry["kind"] == "prompt") for log in logs]

    def status_of(self, task):
        return self.me.call("task/get", id=task)["frontmatter"]["status"]

    def cards(self):
        return self.me.call("approval/list", q="status = 'pending'")
