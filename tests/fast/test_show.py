"""--show, --check, --tools and --new."""

import re

from harness.box import write
from harness.configs import lua_tool, repl, rows, shown, values

EVERY_KIND = """\
env.TEXT, env.NUMBER, env.GONE = "a", 1.5, nil
env.E, env.F, env.C = secret { env = "KEY" }, secret { file = "key" }, secret { command = { "x" } }
mounts["~/f"], mounts.node_modules = file { "f", readonly = true }, scratch()
env_files.more = "B=hidden"
host_pre.a = function() end
ssh_agent, mask = false, { ".env" }
"""


def test_queries_need_no_engine_and_have_no_effects(box):
    lua_tool(box, """
        mounts["/d"], mounts["/f"], mounts.s = dir "data/d", file "data/f", scratch()
        build.a, service = "true", { "true" }
        env.A = secret { command = { "touch", ctx.cwd .. "/fetched" } }
        host_pre.a = function(run) run.exec { "touch", ctx.cwd .. "/ran" } end
    """)
    before = box.snapshot()
    for args in (["t"], ["t-new"], ["--json", "t"], ["-u", "t"]):
        assert "data/d" in box.output("--show", *args)
    assert "no errors" in box.output("--check") and "service" in box.output("--tools")
    assert "data/d" in repl(box, "request()\n", "t")
    assert "shell" in box.output("--show", "shell", env={"DBOX_HOME": box.home / "absent"})
    assert box.snapshot() == before and box.engine_connections == 0


def test_table_is_aligned_in_running_order_with_each_place(box):
    lua_tool(box, 'post_exec.a = "one"\npost_exec.b = "two"\npre_exec.a = "é\\27[2J\\n"\n'
                  'host_pre.a = function() end\nbuild.long = ("x"):rep(500)')
    box.write({"config": "\nMEMORY=1g\n", "t/pre-exec": "true", "t/env": "A=1"})
    lines = box.output("--show", "-e", "A=2", "t").splitlines()[9:]
    assert len({line.rindex(" ") for line in lines}) == 1
    wanted = ("env", "host_", "pre_", "post_", "memory")
    assert [row for row in rows("\n".join(lines)) if row.startswith(wanted)] == [
        "env_files.tool (file) ~/.dbox/t/env",
        'env.A "2" -e',
        "host_pre.a function ~/.dbox/t/tool.lua:5",
        'pre_exec["tool-pre-exec"] (file) ~/.dbox/t/pre-exec',
        'pre_exec.a "é\\027[2J\\n" ~/.dbox/t/tool.lua:4',
        'post_exec.b "two" ~/.dbox/t/tool.lua:3',
        'post_exec.a "one" ~/.dbox/t/tool.lua:2',
        'memory "1g" ~/.dbox/config:2',
    ]


def test_long_list_of_defaults_takes_one_row(box):
    lua_tool(box, 'snapshot_skip.dist = true\nsnapshot_skip.venv = nil')
    assert [row for row in rows(box.output("--show", "t")) if "snapshot_skip" in row] == [
        'snapshot_skip "node_modules" and 13 more default',
        "snapshot_skip.dist true ~/.dbox/t/tool.lua:2"]


def test_table_fits_a_narrow_terminal(box):
    lua_tool(box, 'mounts = nil\nbuild.long = ("x"):rep(40)')
    box.write({"t/Dockerfile": "FROM scratch"})
    terminal = box.terminal("--show", "t", size=(24, 70), env={"NO_COLOR": 1})
    assert terminal.finish() == 0
    lines = terminal.transcript.splitlines()[9:]
    assert max(map(len, lines)) <= 70
    assert len({line.index("~/.dbox") for line in lines if "tool.lua" in line}) == 1
    assert {"~/.dbox/t/tool.lua:3", "pids 8192 default"} <= set(rows(terminal.transcript))


def test_env_files_and_secrets_are_never_printed(box):
    lua_tool(box, EVERY_KIND)
    box.write({"t/env": "A=hidden\n", "t/key": "hidden", "t/profiles/p/env": "A='\nhidden=\n'\n"})
    box.env["KEY"] = "hidden"
    questions = 'spec\nwhy "env.A"\nwhy "env"\nwhy "env_files"\ndiff "t"\nrequest()\n'
    for output in (box.output("--show", "-e", "KEY", "t-p"), repl(box, questions, "t-p"),
                   box.output("--show", "--json", "-e", "KEY", "t-p")):
        assert "t/profiles/p/env" in output and "hidden" not in output


def test_json_has_a_form_for_every_kind_of_value(box):
    folder = lua_tool(box, EVERY_KIND).parent
    box.write({"t/env": "A=1", "t/post-exec": "true"})
    got = values(box, "t")
    assert got["env"] == {
        "TEXT": "a", "NUMBER": "1.5", "GONE": None, "E": {"secret": {"env": "KEY"}},
        "F": {"secret": {"file": f"{folder}/key"}}, "C": {"secret": {"command": ["x"]}}}
    assert got["mounts"] == {
        str(box.project): {"kind": "dir", "source": str(box.project), "readonly": False},
        "/home/devuser/f": {"kind": "file", "source": f"{folder}/f", "readonly": True},
        "node_modules": {"kind": "scratch", "source": None, "readonly": False}}
    assert got["env_files"] == {"tool": {"file": f"{folder}/env"}, "more": {"file": None}}
    assert got["post_exec"] == {"tool-post-exec": {"file": f"{folder}/post-exec"}}
    assert got["host_pre"] == {"a": {"function": True}}
    assert (got["ssh_agent"], got["mask"], got["image"]) == (False, {".env": True}, None)


def test_json_names_the_run_and_each_layer(box):
    box.write({"global.lua": "cpus = 1", "shell/config": "MEMORY=1g"})
    json = shown(box, "--set", "\nshm_size = '1g'", "shell", "-l", "a b")
    settings = json.pop("settings")
    assert json.pop("base_dockerfile").endswith("/share/dbox/Dockerfile")
    assert json == {"format": 1, "tool": "shell", "profile": "default", "profile_exists": False,
                    "mode": "command", "container": "new", "workdir": str(box.project),
                    "args": ["-l", "a b"]}
    names = ["pids", "cpus", "command", "memory", "shm_size"]
    assert [(settings[name]["layer"], settings[name]["line"]) for name in names] == [
        ("default", None), ("global", 1), ("shipped", None), ("tool", 1), ("command line", 2)]


def test_missing_profile_is_previewed_from_its_template(box):
    lua_tool(box)
    box.write({"t/profiles/template/profile.lua": 'mounts["/own"] = dir(ctx.profile .. "-data")'})
    assert "does not exist yet" in box.output("--show", "t-work")
    source = values(box, "t-work")["mounts"]["/own"]["source"]
    assert source == str(box.tree / "t/profiles/work/work-data")


def test_up_flag_shows_the_service(box):
    lua_tool(box, 'service = { "serve" }; ready = { "probe" }')
    box.write({"t/profiles/default/mappings": "service:p:8080:80\nservice:d:db:/db\n"})
    service, command = values(box, "-u", "t"), values(box, "t")
    assert service["ports"] == {"80/tcp": "127.0.0.1:8080"} and "/db" in service["mounts"]
    assert (service["command"], service["ready"]) == (None, ["probe"])
    assert (command["ports"], command["ready"]) == ({}, None) and "/db" not in command["mounts"]
    assert "d --show -u t" in box.output("--show", "t")
    assert "shell is not a service" in box.refusal("--show", "-u", "shell")


def test_check_reports_every_mistake_once(box):
    lua_tool(box, "pids = 0\nmemroy = 1", name="a")
    lua_tool(box, 'service = { "x" }\nif ctx.mode == "service" then cpus = "many" end', name="b")
    lua_tool(box, name="c")
    box.write({"a/profiles/one/mappings": "nonsense", "a/profiles/two/config": "PIDS=x",
               "b/profiles/template/profile.lua": "if", "c/config": "UNKNOWN=1"})

    def places(*args):
        return sorted(re.findall(r"error: \S+/\.dbox/(\S+): ", box.refusal("--check", *args)))

    in_tool = ["a/tool.lua:2", "a/tool.lua:3"]
    in_a = ["a/profiles/one/mappings:1", "a/profiles/two/config:1", *in_tool]
    assert places() == [*in_a, "b/profiles/template/profile.lua:1", "b/tool.lua:3"]
    assert places("a") == in_a
    assert places("a-two") == in_a[1:]
    result = box.run("--check", "c")
    assert (result.status, result.out) == (0, "c: no errors\n") and "warning" in result.err


def test_tools_lists_kinds_profiles_and_descriptions(box):
    lua_tool(box, 'description = "Two\\nlines"; service = { "x" }', name="a")
    lua_tool(box, "if", name="b")
    box.tool({"config": "DESCRIPTION=Flat"}, name="c")
    box.write({f"a/profiles/{name}/env": "" for name in ("default", "template", "work")})
    box.write({"lua/module.lua": ""})
    listed = rows(box.output("--tools"))
    assert {"a service default, work Two lines", "b command - has errors: d --check b",
            "c command - Flat"} <= set(listed)
    names = {row.split()[0] for row in listed}
    assert "shell" in names and "lua" not in names


def test_new_tool_is_sound_with_its_examples_turned_on(box):
    box.output("--new", "my-tool")
    path = box.tree / "my-tool/tool.lua"
    write(path, re.sub(r"^-- (?=\S+ = |require)", "", path.read_text(), flags=re.M))
    got = values(box, "my-tool")
    assert got["network"] == "none" and got["build"] and got["env"] and got["mask"]


def test_new_refuses_names_that_are_taken_or_wrong(box):
    path = lua_tool(box)
    box.write({"t/profiles/work/env": ""})
    before = box.snapshot(), path.read_text()
    for name, reason in {"t": "exists already", "shell": "exists already", "t-work": "profile work",
                         "../x": "cannot name", "a b": "cannot name", "lua": "cannot name"}.items():
        assert reason in box.refusal("--new", name)
    assert (box.snapshot(), path.read_text()) == before
