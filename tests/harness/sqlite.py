"""A program in Codex's or OpenCode's place, which keeps a real SQLite database where they do."""

import contextlib
import sqlite3

from .box import write

# Runs each line of its input as SQL, and answers with a line.
PROGRAM = """#!/usr/bin/python3 -u
import os, sqlite3, sys
path = os.environ.get("OPENCODE_DB") or os.environ["CODEX_SQLITE_HOME"] + "/state_5.sqlite"
database = sqlite3.connect(os.environ.get("ELSEWHERE", path), timeout=0, isolation_level=None)
database.execute("pragma journal_mode = wal")
database.execute("create table if not exists notes (text)")
for line in sys.stdin:
    try:
        print(*[row[0] for row in database.execute(line)] or ["done"])
    except sqlite3.Error as error:
        print(error)
"""
PLACES = {"codex": "codex/state_5.sqlite", "opencode": "share/opencode.db"}
READ = "select text from notes"


def adding(text):
    return f"insert into notes values ('{text}')"


def query_file(path, sql):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.execute("pragma journal_mode = wal")
        database.execute("create table if not exists notes (text)")
        return " ".join(row[0] for row in database.execute(sql))


def say(run, sql, answer="done"):
    run.stdin.write(f"{sql}\n".encode())
    run.stdin.flush()
    run.expect_line(answer)


class Agent:
    def __init__(self, box, name):
        self.box, self.name = box, name
        self.data = box.tree / name / "profiles/default/data"
        self.own = self.data / PLACES[name]
        write(box.tree / name / "program", PROGRAM, 0o755)
        box.write({f"{name}/tool.local.lua": f'build = nil\nmounts["/usr/local/bin/{name}"] = '
                                             'file { "program", readonly = true }\n'})

    def start(self, *flags):
        return self.box.start(*flags, self.name)

    def query(self, sql):
        return self.box.output(self.name, data=f"{sql}\n".encode()).strip()
