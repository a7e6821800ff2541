"""How the sweep runs each command, in the notation of cases.py."""

from cases import OUTSIDE, Case

PLAIN = """
ask @shell true; chat list; chat reset {busy_chat}; today; timezone; top; status; doctor; resume; reference
inbox; inbox --all; inbox open {notification}; inbox read; inbox rules
approvals; approvals show {card}; approvals approve {new_card}; approvals reject {new_card}
approvals answer {new_question} Yes; approvals rules; approvals forget {new_rule}
task add Briefing --when 2099-01-05 --repeat weekly; task list; task list --all; task list --to resting
task show {task}; task edit {task} --title {name}; task retry {failed_task}; task cancel {new_task}
task done {new_task}; task delete {new_task}; task why {task}; task calendar; task export --ics
task run {new_series}
project add {new_folder}; project list; project show; project update --check true; project use {project}
project delete {new_project}; project members; project invite {outsider}; project uninvite {invited}
app search; app install shell --as {app_name}; app list; app show shell; app check shell; app upgrade {harness}
app remove {new_app}; app configure {harness} --set model={name}; app enable shell; app disable {harness}
app set-key {harness} --env ANTHROPIC_API_KEY --secret {secret}; app options {harness} model
agent create {agent_name} --app command; agent list; agent show resting; agent update resting --name {name}
agent network resting; agent default command; agent exec shell -- true; agent delete {new_agent}
agent files worker; agent templates; agent access resting; agent budget resting; agent policy resting
agent handoff @resting --summary {name}; agent stop resting; agent start command; agent restart command
agent send @resting {name}; agent inbox resting
skill add {skill_folder}; skill import {skill_folder}; skill list; skill show {skill}; skill enable {skill}
skill disable {skill}; skill remove {new_skill}
workspace create {workspace_name}; workspace list; workspace show {workspace}
workspace remove {new_workspace} --discard; workspace progress --workspace {workspace} {name}
workspace leave resting; workspace join {workspace} resting; workspace message --workspace {workspace} {name}
peer ls; peer diff {workspace}; peer read {workspace} a.txt
reply {mail} Yes; message ls; message ls --kind plan; message ls --from resting; message show {message}
message thread {message}
review request @resting --workspace {workspace}; review add --workspace {workspace} Why; review resolve {new_review}
review list
memory list resting; memory add resting {name}; memory accept {held_memory}; memory delete {new_memory}
run list; run list --agent agent1; run show {run}; run log {run}; run diff {run}; run undo {new_run}
run cancel {live_run}; run start --task Look --agent resting
usage; usage --by agent; price list; price set own --input 1 --output 2; price unset own
audit list; audit verify
file put {fn_file}; file get {file} {new_path}; file list; file delete {new_file}
notify list; notify remove {new_notifier}
secret list; secret show {secret}; secret rename {secret} {name}; secret delete {new_secret}
connection add {name} --url {url}; connection list; connection show {connection}
connection update {connection} --url {url}; connection remove {new_connection}
events; events types; events post shop/order; event wait --kind run.finished --after 0
fn push {fn_file}; fn list; fn show {fn}; fn call {fn} 1; fn logs {fn}; fn network; fn types; fn delete {new_fn}
subscriber add --fn {fn} --every 1d; subscriber list; subscriber edit {subscriber} --name {name}
subscriber pause {subscriber}; subscriber resume {subscriber}; subscriber dead {subscriber}
subscriber replay {subscriber}; subscriber delete {new_subscriber}
ingress create Shop; ingress list; ingress rotate {ingress}; ingress delete {new_ingress}
sql 'SELECT count(*) FROM orders'; system settings; call karsa/server/status
access grant --name {name} --scope observe --expires-in-hours 1 --project {project}; access list
access revoke {new_grant}
chat link ops; chat members ops; chat mode ops {new_member} async; chat remove ops {new_member}
chat release ops {claimed}; chat send-image ops {image_file}; chat image {image_post} {new_path}
mcp install claude-code --print; telegram list
"""

COMMANDS = [Case(words.strip()) for line in PLAIN.strip().splitlines() for words in line.split(";")] + [
    Case("agent accept {new_handoff}", "agent"),
    Case("agent ctx", "agent"),
    Case("agent decline {new_handoff}", "agent"),
    Case("agent done Done", "spawned", after="dismiss_spawned"),
    Case("agent request --host-name {name}.invalid", "agent", after="reject_cards"),
    Case("agent spawn --role {name} --task Look --harness command", after="dismiss_spawned"),
    Case("agent wait", "agent", "write_to_agent"),
    Case("allow-root /srv", "root"),
    Case("chat archive ops", after="unarchive"),
    Case("commit -m More", "agent", "edit"),
    Case("notify add {url} --kind webhook", after="drop_notifiers"),
    Case("notify test {new_notifier}", after="drop_notifiers"),
    Case("pause", after="resume"),
    Case("peer test {workspace} -- true", "agent"),
    Case("secret create --title key --value", input="made-up-value"),
    Case("secret rotate {new_secret} --value", input="made-up-value"),
    Case("system set keep_runs_days 91", "root"),
    Case("system setup", "root"),
    Case("workspace land {worked_in}", before="commit_in_workspace"),
]

COMMANDS_LEFT_OUT = {
    **dict.fromkeys(["connection check", "connection tools", "github", "push", "telegram"], OUTSIDE),
    "agent edit": "waits for an editor; `agent update` makes the same call",
    "agent login": "waits for a login at the provider",
    "chat": "waits at a terminal; `ask` makes the same calls",
    "mcp": "serves a guest's harness until that ends; it makes the calls under channel/",
    "mcp hook": "is run by a guest's harness; it calls channel/read",
    "prepare": "sets up the installed instance, and never opens a store",
    "start": "is timed on its own, after the others",
    "stop": "is timed on its own, after the others",
    "backup": "`run memory` times it",
    "restore": "`run memory` times it",
}
