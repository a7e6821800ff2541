"""Project SQL through the real worker, and the collections that a project defines."""

import json

import pytest
from hooks import query
from karsa import Client, Instance, RpcError, User, running, wait_until

FOREVER = "with recursive c(n) as (select 1 union all select n + 1 from c) select max(n) from c"


def test_each_project_has_a_database_of_its_own(me):
    me.call("sqldb/exec", sql="create table t(id integer primary key, a)")
    text = "'); drop table t; -- é\n"
    assert me.call("sqldb/exec", sql="insert into t(a) values (?)", params=[text]) == {
        "changes": 1,
        "last_insert_rowid": 1,
    }
    assert me.call("sqldb/query", sql="select * from t where a = :a", params={"a": text}) == [{"id": 1, "a": text}]
    other = Client(me.instance, me.user).add_project()
    with pytest.raises(RpcError, match="no such table"):
        query(other, "select * from t")


def test_the_command_loads_a_dump_and_binds_params(me):
    me.run("sql", input="PRAGMA foreign_keys=OFF;\r\nBEGIN TRANSACTION;\r\nCREATE TABLE t(a, b);\r\nCOMMIT;\r\n")
    me.run("sql", "insert into t values (?, ?)", "--param", "7", "--param", "007")
    assert me.json("sql", "select * from t;\n") == [{"a": 7, "b": "007"}]


def test_what_is_not_allowed_or_too_much_is_refused_and_the_next_query_works(me):
    me.call("sqldb/exec", sql="create table t(a)")
    for op, sql, error in [
        ("query", "insert into t values (1)", "cannot write"),
        ("exec", "attach 'other.db' as other", "ATTACH"),
        ("exec", "vacuum into 'copy.db'", "VACUUM"),
        ("query", "select load_extension('x')", "not allowed"),
        ("query", "select length(randomblob(300000000))", "256 MiB"),
        ("query", FOREVER.replace("max(n)", "n"), "10000 rows"),
        ("exec", "insert into t values (1); insert into nowhere values (1)", "no such table"),
    ]:
        with pytest.raises(RpcError, match=error):
            me.call(f"sqldb/{op}", sql=sql)
        assert query(me, "select count(*) from t") == [(0,)]


def test_slow_queries_are_stopped_and_delay_nobody(me):
    me.call("sqldb/exec", sql="create table t(a)")
    stuck = "select instr(printf('%.*c', 20000000, 'a'), printf('%.*c', 5000000, 'a') || 'b')"
    slow = [me.start("call", "karsa/sqldb/query", json.dumps({"sql": sql})) for sql in (FOREVER, stuck)]
    wait_until(lambda: len(running("karsa-worker sql")) >= 2)
    me.call("sqldb/exec", sql="insert into t values (1)")
    assert query(me, "select a from t") == [(1,)] and [one.poll() for one in slow] == [None, None]
    assert ["the SQL ran for" in one.communicate(timeout=30)[1] for one in slow] == [True, True]
    assert [query(me, "select a from t") for _ in range(4)] == [[(1,)]] * 4


def test_a_table_is_a_collection(me):
    me.call("sqldb/exec", sql="create table inbox(kind, n); insert into inbox values ('a', 3), ('b', 1), ('a', 2)")
    me.call("collection/create", frontmatter={"slug": "inbox", "source": "sqlite.row", "sqlite": {"table": "inbox"}})

    def listed(**params):
        return [row["frontmatter"]["n"] for row in me.call("inbox/list", **params)]

    assert listed(q="kind = 'a'") == [3, 2] and listed(order="n", after="row_2", limit=1) == [2]
    row = me.call("inbox/create", frontmatter={"kind": "c", "n": 4})
    me.call("inbox/update", id=row["id"], patch={"n": 5})
    me.call("inbox/delete", id="row_1")
    assert listed() == [1, 2, 5] and me.call("inbox/get", id=row["id"])["frontmatter"] == {"kind": "c", "n": 5}
    with pytest.raises(RpcError, match="no such column: knid"):
        listed(q="knid = 'a'")


def test_a_project_defines_collections_of_documents(me):
    with pytest.raises(RpcError):
        me.call("lead/list")
    me.call("collection/create", frontmatter={"slug": "lead"})
    lead = me.call("lead/create", frontmatter={"_slug": "acme", "worth": 7}, body="Call them.")
    me.call("lead/create", frontmatter={"worth": 1})
    assert me.call("lead/list", q="worth > 5") == [lead] == [me.call("lead/get", id="acme")]
    assert me.call("event/list", type="karsa/lead/created")[0]["payload"] == lead
    with pytest.raises(RpcError, match="still has documents"):
        me.call("collection/delete", id="lead")


def test_a_backup_carries_tables_fns_and_files(start_own):
    me = start_own()
    me.call("sqldb/exec", sql="create table t(a); insert into t values ('kept')")
    me.call("fn/create", slug="one", code="#!/bin/sh\necho 1")
    me.user.sh("echo content > note.txt", cwd=me.path)
    file = me.json("file", "put", "note.txt")["id"]
    archive = me.instance.root / "backup.tgz"
    Client(me.instance, User("root")).run("backup", archive, input="correct horse battery\n")
    me.instance.stop()
    me.instance = Instance().start()
    try:
        Client(me.instance, User("root")).run("restore", archive, input="correct horse battery\n")
        me.call("sqldb/exec", sql="insert into t values ('new')")
        assert query(me, "select a from t") == [("kept",), ("new",)]
        assert me.call("fn/call", id="one") == 1
        assert me.run("file", "get", file, "-").stdout == "content\n"
    finally:
        me.instance.stop()
