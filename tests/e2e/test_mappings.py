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
