"""The `mappings` file."""

import pytest

from harness.box import write


def test_missing_sources_are_created_beside_their_layer(box):
    tool = box.tool({
        "mappings": "d:data/dir:/dir\nf:data/deep/file:/file\n",
        "profiles/default/mappings": "d:own:/profile\n",
    })
    box.write({"mappings": "d:shared:/global\n"})
    box.sh("test ! -s /file; echo text > /file; touch /dir/a /profile/b /global/c", tool="t")
    assert (tool / "data/deep/file").read_text() == "text\n"
    assert (tool / "data/dir/a").exists()
    assert (tool / "profiles/default/own/b").exists()
    assert (box.tree / "shared/c").exists()


def test_options(box):
    options = ["ro", "rw", "z", "cached", "delegated", "consistent", "ro,z", "cached,ro"]
    box.tool({"mappings": "".join(f"d:data:/m/{option}:{option}\n" for option in options)})
    writable = box.sh('cd /m; for m in *; do ! touch "$m/x" || echo "$m"; done', tool="t")
    assert sorted(writable.split()) == ["cached", "consistent", "delegated", "rw", "z"]


def test_command_lines_apply_and_service_lines_do_not(box):
    tool = box.tool({"mappings": "command:d:a:/m/a\ncommand:f:b:/m/b\nservice:d:c:/m/c\n"})
    assert box.output("t", "ls", "/m").split() == ["a", "b"]
    assert not (tool / "c").exists()


def test_tilde_and_variables(box):
    write(box.home / "notes/file", "note\n")
    box.tool({"mappings": "d:~/notes:~/mine\nd:$HOME/notes:/home-var\nd:${WHERE}:/${NAME}\n"})
    output = box.output("t", "cat", "/home/devuser/mine/file", "/home-var/file", "/named/file",
                        env={"WHERE": box.home / "notes", "NAME": "named"})
    assert output == "note\n" * 3


def test_nothing_else_is_expanded(box):
    tool = box.tool({"mappings": "d:data/* {a,b} ~:/m\n"})
    box.output("t", "touch", "/m/x")
    assert (tool / "data/* {a,b} ~/x").exists()


@pytest.mark.parametrize("mappings, is_repository, workdir", [
    ("d:{cwd}:/work", True, "/work"),
    ("d:{repo}:/work", True, "/work/src/deep"),
    ("d:{repo}:/work", False, "/work"),
    ("d:{cwd}:/first\nd:{repo}:/last", True, "/last/src/deep"),
    ("d:{cwd}:/work\nd:{cwd}/out:/out", False, "/work"),
])
def test_working_directory_follows_the_last_project_mapping(box, mappings, is_repository, workdir):
    cwd = write(box.project / "src/deep/here", "found\n").parent
    if is_repository:
        box.host("git init -q")
    box.tool({"mappings": mappings})
    assert box.sh("pwd; cat here", tool="t", cwd=cwd) == f"{workdir}\nfound\n"


def test_project_is_not_mounted_unless_mapped(box):
    box.tool({"mappings": ""})
    assert box.run("t", "test", "-e", box.project).status == 1


@pytest.mark.parametrize("earlier, later", [("/m", "/m"), ("/m/", "/m"), ("/m", "/m/")])
def test_later_mapping_of_a_target_wins(box, earlier, later):
    box.write({"mappings": f"d:global:{earlier}\n"})
    box.tool({"mappings": f"d:data:{later}\n", "data/from-tool": ""})
    assert box.output("t", "ls", "/m") == "from-tool\n"


def test_old_workaround_of_mapping_the_tool_script_runs(box):
    box.tool({"mappings": "f:tool.sh:/sandbox/tool.sh\n"})
    assert box.output("t", "echo", "ran") == "ran\n"


@pytest.mark.parametrize("line, culprit", [
    ("d:a-file:/m", "a-file"),
    ("f:a-folder:/m", "a-folder"),
    ("d:data:relative", "relative"),
    ("d:data:/m:sideways", "sideways"),
    ("d:${ABSENT}:/m", "ABSENT"),
    ("d:$(touch MARK):/m", "$("),
    ("q:data:/m", "q"),
    ("d:data", "TARGET"),
    ("service:p:0:80", "0"),
    ("service:p:70000:80", "70000"),
    ("service:p:8080:70000", "70000"),
    ("p:8080:80", "service:p"),
    ("command:p:8080:80", "service:p"),
])
def test_bad_line_is_an_error_and_nothing_is_created(box, line, culprit):
    profile = box.tool({
        "profiles/default/mappings": f"# comment\nd:fresh:/fresh\n{line}\n",
        "profiles/default/a-file": "",
        "profiles/default/a-folder/file": "",
    }) / "profiles/default"
    before = box.snapshot()
    message = box.refusal("t", "true")
    assert culprit in message.partition(f"{profile.name}/mappings:3:")[2], message
    assert box.snapshot() == before


@pytest.mark.parametrize("path", ["mappings", "t/mappings"])
def test_ports_belong_in_a_profile(box, path):
    box.tool()
    box.write({path: "service:p:8080:80\n"})
    message = box.refusal("t", "true")
    assert f"{path}:1:" in message and "profile" in message
