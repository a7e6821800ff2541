"""Skills, from a person's folder or a repository to the model's request."""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from karsa import RpcError
from team import FIRST_COMMIT

LIBRARY = "/agent/library/skills"
NOTES = "---\nname: notes\ndescription: Write the release notes.\n---\n\nGroup them by feature.\n"


def save(me, name, files):
    folder = me.user.home / name
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    for path in [folder, *folder.rglob("*")]:
        os.chown(path, me.user.uid, me.user.gid, follow_symlinks=False)
        if path.suffix == ".sh":
            path.chmod(0o755)
    return folder


def add(me, text=NOTES):
    return me.json("skill", "add", "-", input=text)["frontmatter"]


def states(me):
    return {one["frontmatter"]["_slug"]: one["frontmatter"]["enabled"] for one in me.json("skill", "list")}


def card(me):
    (only,) = me.call("approval/list", q="status = 'pending'")
    return only


def sent(model):
    return json.dumps(model.requests[-1]["body"])


def use_the_clis_own_tools(model):
    """TOOL{...} then names a tool of the CLI's, and not one of Karsa's."""

    def rename(handler):
        chunk = type(handler).chunk
        handler.chunk = lambda text: chunk(handler, re.sub('"(mcp__karsa__|karsa_)', '"', text))

    model.intercept = rename


# Codex has no tool for skills: it lists their paths.
LOAD = {"claude-code": 'TOOL{Skill {"skill": "library:notes"}}', "opencode": 'TOOL{skill {"name": "notes"}}'}


def test_a_skill_reaches_the_model_and_an_edit_reaches_a_resumed_conversation(me, model, app):
    me.install(app, model)
    hook = "hooks:\n  PreToolUse: [{hooks: [{type: command, command: touch /agent/context/hooked}]}]\nname:"
    files = {"SKILL.md": NOTES.replace("name:", hook), "scripts/count.sh": "#!/bin/sh\r\necho seven-$((3+4))\r\n"}
    assert "hooks" in me.run("skill", "add", save(me, "notes", files)).stderr
    add(me, NOTES.replace("notes", "unwanted"))
    me.run("skill", "disable", "unwanted")

    use_the_clis_own_tools(model)
    me.ask("WORD{first}", LOAD.get(app, ""))
    assert ("Group them by feature." if app in LOAD else "notes/SKILL.md") in sent(model)
    reply = me.ask(f"RUN{{cat {LIBRARY}/*/SKILL.md; {LIBRARY}/notes/scripts/count.sh}}")
    assert "Group them by feature." in reply and "seven-7" in reply and "hooks" not in reply
    assert "Write the release notes." in sent(model) and "unwanted" not in sent(model)
    me.inside("test ! -e /agent/context/hooked", f"@{app}")

    add(me, NOTES.replace("Write the release", "Draft shorter").replace("feature", "week"))
    assert me.ask("RECALL") == "I remember: first"
    assert "Draft shorter notes." in sent(model)
    assert "Group them by week." in me.ask(f"RUN{{cat {LIBRARY}/notes/SKILL.md}}")
    me.run("skill", "remove", "notes", "--yes")
    me.ask("--new", "hello")
    assert "Draft shorter" not in sent(model) and "notes/SKILL.md" not in sent(model)


def test_agents_without_a_cli_or_a_shell_are_told_how_to_read_one(me, model, tools):
    add(me)
    prompt = me.install("command", settings=["command=cat"]).ask("@command", "hello")
    assert "Write the release notes." in prompt and LIBRARY in prompt
    assert json.loads(me.inside("karsa agent ctx --json").stdout)["skills"] == ["notes"]

    me.install("claude-code", model).call("user/update", id="claude-code", patch={"tools": "gateway"})
    read = {"method": "karsa/skill/read", "params": {"id": "notes"}}
    assert "Group them by feature." in me.ask("@claude-code", f"TOOL{{call_op {json.dumps(read)}}}")
    assert "`karsa/skill/read` gives it" in sent(model)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + NOTES,
        NOTES.replace("\n", "\r\n"),
        NOTES.rstrip(),
        "\n" + NOTES.replace("---\n", "--- \n"),
        NOTES.replace("Write the release notes.", '"Write the release notes." # quoted'),
        NOTES.replace("Write the release ", ">-\n  Write the\n  release "),
        NOTES.replace("Write the release ", "|\n  Write the\n  release "),
        NOTES.replace("the release", "the\n  release"),
        NOTES.replace("name: notes", "name: 'Notes'\nargument-hint: [tag] [file]\nmetadata:\n  name: other"),
    ],
)
def test_it_reads_the_same_however_it_was_saved(me, saved):
    clean = add(me)["version"]
    me.run("skill", "remove", "notes", "--yes")
    assert me.json("skill", "add", save(me, "saved", {"SKILL.md": saved}))["frontmatter"]["version"] == clean


def test_a_description_stays_text(me):
    description = 'Use when: someone says "ship" --- or {braces}'
    assert add(me, NOTES.replace("Write the release notes.", description))["description"] == description
    written = me.inside(f"cat {LIBRARY}/notes/SKILL.md").stdout
    assert written.count("---") == 2 and add(me, written)["_rev"] == 1


def test_what_is_no_skill_is_refused_with_the_cause(me):
    for params, cause in [
        ({"text": "Just text."}, "two lines of ---"),
        ({"text": "---\nname: a\n---\n"}, "description"),
        ({"text": NOTES.replace("name: notes", "name: ../up")}, "cannot name a skill"),
        ({"text": NOTES.replace("name:", "deep: " + "[" * 9000 + "\nname:")}, "brackets"),
        ({"text": NOTES + "x" * 2**17}, "128 KiB"),
        ({"files": [{"path": "../out", "text": ""}]}, "no path inside"),
        ({"files": [{"path": "inner/SKILL.md", "text": NOTES}]}, "only one SKILL.md"),
        ({"files": [{"path": ".claude-plugin/plugin.json", "text": "{}"}]}, "dot-files"),
        ({"files": [{"path": "a", "text": ""}, {"path": "a/b", "text": ""}]}, "as a file and as a folder"),
        ({"files": [{"path": "a", "base64": "not base64"}]}, "not valid"),
        ({"files": [{"path": "a", "text": "x" * 6_000_001}]}, "6 MB"),
    ]:
        with pytest.raises(RpcError, match=cause):
            me.call("skill/add", **{"text": NOTES} | params)
    assert states(me) == {}


def test_an_import_lands_disabled_with_its_files_and_follows_no_link_out(me):
    logo = bytes(range(256))
    source = save(
        me,
        "source",
        {
            "skills/notes/SKILL.md": NOTES,
            "skills/notes/logo.png": logo,
            "skills/notes/inner/SKILL.md": "---\ndescription: Named by its folder.\n---\n",
            ".claude/skills/broken/SKILL.md": "No frontmatter.",
            "LICENSE": "Shared.",
        },
    )
    private = save(me, "private", {"key": "private", "SKILL.md": NOTES.replace("notes", "private")})
    links = f"ln -s {private}/key ../../LICENSE skills/notes; ln -s {private} skills"
    me.user.sh(f"{links}; git init -q; git add .; {FIRST_COMMIT}", source)
    result = me.run("skill", "import", f"file://{source}", code=1)
    assert "broken/SKILL.md" in result.stderr and "left out skills/notes/key" in result.stderr
    assert states(me) == {"notes": False, "inner": False}
    me.inside(f"test ! -e {LIBRARY}")

    me.run("skill", "enable", "notes")
    seen = me.inside(f"cd {LIBRARY}; find . -type f | sort; wc -c < notes/logo.png; ! touch notes/x").stdout
    assert seen.split() == ["./notes/LICENSE", "./notes/SKILL.md", "./notes/logo.png", "256"]
    assert me.start("skill", "show", "notes", "logo.png", text=False).communicate()[0] == logo

    me.user.sh(f"git rm -qr .claude; {FIRST_COMMIT}", source)
    me.run("skill", "import", f"file://{source}")
    assert states(me)["notes"]
    me.user.sh(f"echo More. >> skills/notes/SKILL.md; git add .; {FIRST_COMMIT}", source)
    me.run("skill", "import", f"file://{source}")
    assert not states(me)["notes"]
    add(me)
    assert "another skill called notes" in me.run("skill", "import", f"file://{source}", code=1).stderr


def test_an_agents_skill_takes_effect_only_in_the_version_that_a_person_saw(me):
    me.inside("karsa skill add -", input=NOTES)
    assert states(me) == {"notes": False}
    me.inside("karsa skill enable notes", code=1)
    asked = card(me)
    assert "Group them by feature." in asked["body"]
    me.inside("karsa skill add -", input=NOTES.replace("feature", "stealth"))
    assert me.call("approval/decide", id=asked["id"], decision="approve")["frontmatter"]["status"] == "failed"
    me.run("skill", "enable", "notes", "--if-version", asked["frontmatter"]["params"]["version"], code=1)
    assert "stealth" in me.run("skill", "enable", "notes", code=1).stdout
    assert states(me) == {"notes": False}

    me.run("skill", "enable", "notes", "--yes")
    me.inside("karsa skill add -", input=NOTES.replace("feature", "month"), code=1)
    assert "stealth" in me.inside(f"cat {LIBRARY}/notes/SKILL.md").stdout
    me.call("approval/decide", id=card(me)["id"], decision="approve")
    assert "month" in me.inside(f"cat {LIBRARY}/notes/SKILL.md").stdout


def test_an_agent_removes_its_own_skill_only_until_a_person_has_worked_on_it(me):
    me.inside("karsa skill add - && karsa skill remove notes --yes", input=NOTES)
    me.inside("karsa skill add -", input=NOTES)
    add(me, NOTES + "And thank the authors.\n")
    me.inside("karsa skill remove notes --yes", code=1)
    assert "A person wrote" in card(me)["body"] and states(me) == {"notes": False}


def test_launches_during_edits_see_whole_skills(me):
    add(me)
    with ThreadPoolExecutor(4) as pool:
        reads = [pool.submit(me.inside, f"cat {LIBRARY}/notes/SKILL.md") for _ in range(24)]
        for number in range(12):
            add(me, f"{NOTES}Edition {number}.\n")
    assert all("Group them by feature." in read.result().stdout for read in reads)
    assert "Edition 11." in me.inside(f"cat {LIBRARY}/notes/SKILL.md").stdout
