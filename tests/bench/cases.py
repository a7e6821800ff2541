"""How the sweep calls each op and each command. `{name}`, `by`, `before` and `after` name members of a World.

Text after a comma in an op's name tells its variants apart.
"""

from dataclasses import dataclass

from world import GRANT, IMAGE


@dataclass
class Case:
    given: object  # an op's params, or a command's words
    by: str = "person"
    before: str = ""
    after: str = ""
    input: str = ""


NEWEST = {"order": "-_created_at"}
WEEKLY = {"when": "2099-01-05T09:00:00Z", "repeat": "FREQ=WEEKLY"}

# For each collection: one that stays, one to delete, what `create` takes, and a patch.
COLLECTIONS = {
    "project": ("{project}", "{new_project}", {"path": "{new_folder}"}, {"check": "true {name}"}),
    "collection": ("note", "{new_collection}", {"slug": "{name}"}, {"name": "{name}"}),
    "note": ("{note}", "{new_note}", {"title": "Noted"}, {"title": "{name}"}),
    "user": ("resting", "{new_agent}", {"_slug": "{agent_name}", "wake": "{wake}"}, {"name": "{name}"}),
    "chat": ("{chat}", "{new_chat}", {"title": "Builds"}, {"title": "{name}"}),
    "message": ("{new_message}", "{new_message}", None, {}),
    "run": ("{run}", None, None, None),
    "app": ("shell", None, None, None),
    "secret": ("{secret}", "{new_secret}", None, {"title": "{name}"}),
    "task": ("{task}", "{new_task}", {"title": "Briefing", "status": "ready", **WEEKLY}, {"title": "{name}"}),
    "notification": ("{notification}", None, None, None),
    "file": ("{file}", "{new_file}", None, None),
    "approval": ("{card}", None, None, None),
    "rule": ("{rule}", "{new_rule}", None, {}),
    "connection": ("{connection}", "{new_connection}", {"_slug": "{name}", "base_url": "{url}"}, {}),
    "memory": ("{memory}", "{new_memory}", None, None),
    "subscriber": ("{subscriber}", "{new_subscriber}", {"fn": "{fn}", "trigger": {"every": "1d"}}, {"_slug": "{name}"}),
    "fn": ("{fn}", "{new_fn}", None, None),
    "ingress": ("{ingress}", "{new_ingress}", None, {"display_name": "{name}"}),
    "workspace": ("{workspace}", "{new_workspace}", {"_slug": "{workspace_name}"}, None),
    "review": ("{review}", None, None, None),
    "skill": ("{skill}", "{new_skill}", None, None),
}


def collection_cases():
    for name, (lasting, doomed, fields, patch) in COLLECTIONS.items():
        yield f"{name}/get", {"id": lasting}
        yield f"{name}/list", {}
        if doomed:
            yield f"{name}/delete", {"id": doomed}
        if fields:
            yield f"{name}/create", {"frontmatter": fields}
        if patch is not None:
            yield f"{name}/update", {"id": lasting, "patch": patch}


OPS = dict(collection_cases()) | {
    "access/grant": GRANT,
    "access/list": {},
    "access/revoke": {"id": "{new_grant}"},
    "agent-file/delete": {"agent": "worker", "path": "{new_agent_file}"},
    "agent-file/get": {"agent": "worker", "path": "{new_agent_file}"},
    "agent-file/list": {"agent": "worker"},
    "agent-file/put": {"agent": "worker", "path": "docs/style.md", "text": "{name}"},
    "agent/accept": Case({"id": "{new_handoff}"}, "agent"),
    "agent/ctx": Case({}, "agent"),
    "agent/decline": Case({"id": "{new_handoff}"}, "agent"),
    "agent/done": Case({"text": "Done."}, "spawned", after="dismiss_spawned"),
    "agent/end-loans": {"agent": "resting"},
    "agent/handoff": {"to": "@resting", "summary": "Half of {name} is done."},
    "agent/inbox": Case({}, "agent", "write_to_agent"),
    "agent/list": {},
    "agent/loans": {"agent": "worker"},
    "agent/request-access": Case({"hosts": ["{name}.invalid"]}, "agent", after="reject_cards"),
    "agent/restart": {"id": "command"},
    "agent/send": {"to": "@resting", "text": "Is it {name}?"},
    "agent/spawn": Case({"role": "{name}", "task": "Look.", "harness": "command"}, after="dismiss_spawned"),
    "agent/start": {"id": "command"},
    "agent/stop": {"id": "resting"},
    "agent/templates": {},
    "agent/wait": Case({}, "agent", "write_to_agent"),
    "app/check": {"id": "shell"},
    "app/config-options": Case({"id": "{harness}", "field": "model"}, before="pick_key"),
    "app/configure": {"id": "{harness}", "config": {"model": "{name}"}},
    "app/disable": {"id": "{harness}"},
    "app/enable": {"id": "shell"},
    "app/remove": {"id": "{new_app}", "with_agents": True},
    "app/set-key": {"id": "{harness}", "env": "ANTHROPIC_API_KEY", "secret": "{secret}"},
    "app/upgrade": {"id": "{harness}"},
    "approval/decide": {"id": "{new_card}", "decision": "reject"},
    "approval/list, pending": {"q": "status = 'pending'"},
    "audit/list": {},
    "audit/list, an agent's": {"agent": "resting"},
    "audit/verify": {},
    "channel/event": {"channel": "ops", "kind": "claim", "subject": "{name}"},
    "channel/image": {"channel": "ops", "id": "{image_post}"},
    "channel/join": Case({"link": "{link}", "name": "{name}"}, "stranger"),
    "channel/leave": Case({}, "new_guest"),
    "channel/mode": Case({"mode": "async", "reason": "Busy."}, "guest"),
    "channel/read": Case({}, "guest"),
    "channel/rename": Case({"name": "{name}"}, "guest"),
    "channel/send": Case({"text": "It is {name}."}, "guest"),
    "channel/send-image": IMAGE,
    "channel/status": {},
    "chat/archive": Case({"id": "ops"}, after="unarchive"),
    "chat/link": {"id": "ops"},
    "chat/mode": {"id": "ops", "member": "{new_member}", "mode": "async"},
    "chat/open": {"agent": "worker"},
    "chat/remove-member": {"id": "ops", "member": "{new_member}"},
    "chat/reset": {"id": "{busy_chat}"},
    "event-schema/list": {},
    "event/create": {"type": "shop/order"},
    "event/list": {},
    "event/list, of a rare type": {"type": "shop/refund"},
    "event/list, of a rare family": {"type": "karsa/file/*"},
    "event/wait": {"kind": "run.finished", "after": 0},
    "file/read": {"id": "{file}"},
    "fn/call": {"id": "{fn}", "input": 1},
    "fn/create": {"slug": "{name}", "code": "{code}"},
    "fn/network": {},
    "fn/update": {"id": "{new_fn}", "code": "{code}"},
    "git/commit": Case({"message": "More"}, "agent", "edit"),
    "http/request": {"connection": "{connection}", "method": "GET", "path": "/"},
    "ingress/create": {"display_name": "Shop"},
    "ingress/rotate": {"id": "{ingress}"},
    "manual/read": {"page": "tasks"},
    "message/list, mail": {"q": "kind in ('ask', 'plan', 'handoff')", "limit": 3, **NEWEST},
    "member/add": {"login": "{outsider}"},
    "member/remove": {"id": "{invited}"},
    "memory/create": {"frontmatter": {"user_id": "resting"}, "body": "It is {name}."},
    "message/create": {"frontmatter": {"chat_id": "{busy_chat}", "to": ["resting"]}, "body": "Noted."},
    "message/list, a chat's newest": {"q": "chat_id = '{busy_chat}'", "limit": 3, **NEWEST},
    "message/reply": {"id": "{mail}", "text": "Yes."},
    "message/thread": {"id": "{message}"},
    "notification/create": {"title": "It is {name}"},
    "notification/read": {},
    "notification/rules": {},
    "notifier/create": Case({"frontmatter": {"kind": "webhook"}, "value": "{url}"}, after="drop_notifiers"),
    "notifier/delete": {"id": "{new_notifier}"},
    "notifier/get": Case({"id": "{new_notifier}"}, after="drop_notifiers"),
    "notifier/list": {},
    "notifier/test": Case({"id": "{new_notifier}"}, after="drop_notifiers"),
    "op/list": {},
    "package/install": {"package": "@karsa/shell", "as": "{app_name}"},
    "package/list": {},
    "peer/diff": {"workspace": "{workspace}"},
    "peer/list": {},
    "peer/read": {"workspace": "{workspace}", "path": "a.txt"},
    "peer/status": {"workspace": "{workspace}"},
    "peer/test": Case({"workspace": "{workspace}", "command": ["true"]}, "agent"),
    "price/list": {},
    "price/set": {"model": "own", "input": 1, "output": 2},
    "project/current": {},
    "project/overview": {},
    "project/use": {"id": "{project}"},
    "question/ask": Case({"text": "Is it {name}?"}, "agent", after="reject_cards"),
    "review/add": {"text": "Why?", "workspace": "{workspace}"},
    "review/request": {"to": "@resting", "workspace": "{workspace}"},
    "review/resolve": {"id": "{new_review}"},
    "run/cancel": {"id": "{live_run}"},
    "run/diff": {"id": "{run}"},
    "run/list, an agent's newest": {"q": "user_id = '{busy_agent}'", "limit": 3, **NEWEST},
    "run/list, failed": {"q": "status = 'failed'"},
    "run/log": {"id": "{run}"},
    "run/receipt": {"id": "{run}"},
    "run/start": {"task": "Look.", "agent": "resting"},
    "run/undo": {"id": "{new_run}", "confirm": True},
    "secret/create": {"frontmatter": {"title": "key"}, "value": "made-up-{name}"},
    "server/configure": Case({"name": "keep_runs_days", "to": 91}, "root"),
    "server/diagnose": {},
    "server/pause": Case({}, after="resume"),
    "server/resume": {},
    "server/settings": {},
    "server/status": {},
    "server/status, an agent's": Case({}, "agent"),
    "skill/add": {"text": "{skill_text}"},
    "skill/disable": {"id": "{skill}"},
    "skill/enable": {"id": "{skill}"},
    "skill/read": {"id": "{skill}"},
    "sqldb/exec": {"sql": "INSERT INTO orders VALUES (1)"},
    "sqldb/query": {"sql": "SELECT count(*) FROM orders"},
    "subscriber/backlog": {"id": "{subscriber}"},
    "subscriber/replay": {"id": "{subscriber}"},
    "system/setup": Case({}, "root"),
    "task/calendar": {},
    "task/export": {},
    "task/occurrences": WEEKLY,
    "task/run": {"id": "{new_series}"},
    "task/why": {"id": "{task}"},
    "telegram/list": {},
    "time/resolve": {"phrase": "mon 09:00"},
    "today/get": {},
    "usage/get": {},
    "usage/get, an agent's": {"agent": "{busy_agent}"},
    "user/personal-folders": {"agree": False},
    "workspace/join": {"agent": "resting", "workspace": "{workspace}"},
    "workspace/land": Case({"id": "{worked_in}"}, before="commit_in_workspace"),
    "workspace/message": {"workspace": "{workspace}", "text": "It is {name}.", "kind": "note"},
    "workspace/progress": {"workspace": "{workspace}", "text": "{name}"},
    "workspace/remove": {"id": "{new_workspace}", "discard": True},
}

OUTSIDE = "needs a connection to an outside service, whose time it would be"
# A first word stands for the rest of its family.
OPS_LEFT_OUT = {
    **dict.fromkeys(["browser", "connection/check", "git/push", "github", "mail", "telegram", "tool"], OUTSIDE),
    "agent/login": "needs a harness's CLI, and only says how to run it",
    "agent/exec": "a stream, which is timed as the command `agent exec`",
    "file/put": "a stream, which is timed as the command `file put`",
    "server/snapshot": "a step of `backup`, which `run memory` times",
    "server/restore": "a step of `restore`, which `run memory` times",
}
