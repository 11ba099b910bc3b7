"""Which folders of dependencies the box keeps apart, and what a new workspace gets."""

import json
import platform
from pathlib import Path

import pytest

from harness.box import write
from harness.configs import repl, values
from harness.dependencies import add_macs_package, add_package, add_venv, make_project

CPU = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]


def apart(box, *flags, below=None, **options):
    """The folders over which a run would have a stand-in."""
    request = json.loads(repl(box, "request()\n", *flags, "shell", **options))
    return sorted(str(Path(mount["Target"]).relative_to(below or box.project))
                  for mount in request["HostConfig"]["Mounts"]
                  if Path(mount["Source"]).is_relative_to(box.state / "dependencies"))


@pytest.mark.parametrize("name, manifest, expected", [
    ("left-pad", {}, []),
    ("is-windows", {}, []),
    ("@esbuild/linux-ours", {"os": ["linux"], "cpu": [CPU]}, []),
    ("not-on-windows", {"os": ["!win32"]}, []),
    ("@esbuild/linux-riscv64", {"os": ["linux"], "cpu": ["riscv64"]}, ["node_modules"]),
    ("@rollup/rollup-darwin-arm64", {"os": ["darwin"]}, ["node_modules"]),
    ("fsevents", {"os": "darwin"}, ["node_modules"]),
    (".pnpm/@swc+core-darwin-x64@1.0.0/node_modules/@swc/core-darwin-x64", {"os": ["darwin"]},
     ["node_modules"]),
    ("compiled/build/Release", {}, ["node_modules"]),
    ("downloaded/lib/binding", {}, ["node_modules"]),
    ("vite/node_modules/@esbuild/darwin-x64", {"os": ["darwin"]}, ["node_modules"]),
])
def test_node_modules_is_apart_only_if_it_cannot_work(box, name, manifest, expected):
    make_project(box)
    add_package(box.project, name, **manifest)
    assert apart(box) == expected


@pytest.mark.parametrize("declare", [
    {"package.json": '{"workspaces": ["deep/*/*/*", "./tools/x"]}'},
    {"package.json": '\ufeff{"workspaces": {"packages": ["deep/**", "tools/x/"]}}'},
    {"pnpm-workspace.yaml": "packages:\r\n  - 'deep/**' # all\r\n  - tools/x\r\ncatalog:\r\n"},
    {"pnpm-workspace.yaml": 'packages: ["deep/*/*/*", "tools/*"]'},
])
def test_one_foreign_member_puts_the_whole_monorepo_apart(box, declare):
    make_project(box)
    for name, text in declare.items():
        write(box.project / name, text)
    for member in ".", "deep/a/b/c", "tools/x", "examples/y":
        add_package(box.project / member, "left-pad")
        (box.project / member / "package.json").touch()
    add_macs_package(box.project / "deep/a/b/c")
    assert apart(box) == ["deep/a/b/c/node_modules", "node_modules", "tools/x/node_modules"]


def test_pnpms_is_apart_before_it_exists_and_starts_as_a_copy(box):
    make_project(box)
    write(box.project / "pnpm-lock.yaml", "lockfileVersion: '9.0'\n")
    assert apart(box) == ["node_modules"]
    assert values(box, "shell")["mounts"][f"{box.project}/node_modules"]["copy"]


def test_environments_and_targets_are_found_in_a_projects_parts(box):
    make_project(box)
    add_venv(box.project / ".venv")
    add_venv(box.project / "services/api/env")
    add_venv(box.project / "made-in-the-box-venv", "/usr/bin", "3.99.0")
    add_venv(box.project / "system-venv", "/usr/bin", platform.python_version())
    for name in "core/Cargo.toml", "core/target/x", "java/target/x", "environment/x":
        write(box.project / name, "")
    write(box.project / "tool/uv.lock", "")
    box.host("mkdir -p docs/{1..300} data; cd data; seq 3000 | xargs touch")
    assert apart(box) == [".venv", "core/target", "services/api/env", "system-venv", "tool/.venv"]


def test_stand_in_follows_the_project_and_yields_to_the_user(box):
    make_project(box)
    add_macs_package(box.project)
    (box.project / "lib").mkdir()
    moved = 'mounts[ctx.cwd] = nil; mounts["/work"] = dir(ctx.cwd)'
    assert apart(box, "--set", moved, below="/work") == ["node_modules"]
    assert apart(box, cwd=box.project / "lib") == []
    assert apart(box, "--set", "repository = true", cwd=box.project / "lib") == ["node_modules"]
    assert apart(box, "--set", "mounts.node_modules = scratch()") == []
    assert apart(box, "--set", "finally.dependencies = nil") == []
    assert apart(box, "-m", "node_modules") == []


def test_tracked_linked_and_broken_ones_are_left_alone(box):
    make_project(box)
    add_macs_package(box.project)
    box.host("git add -f node_modules; mkdir web; mkfifo web/package.json")
    add_venv(box.home / "elsewhere")
    (box.project / ".venv").symlink_to(box.home / "elsewhere")
    write(box.project / "app/package.json", b"\xff{")
    write(box.project / "app/venv/pyvenv.cfg", b"\0\xff")
    write(box.project / "other/package.json", '{"workspaces": [1, {}, "%[", "../.."]}')
    write(box.project / "slow/package.json", json.dumps({"workspaces": ["*a" * 20 + "b"]}))
    (box.project / "slow" / ("a" * 50)).mkdir()
    add_venv(box.project / "slow/env", "/usr/bin", "3.9" + "9" * 6000)
    assert apart(box) == []


def test_stores_have_the_hosts_paths_unless_the_user_has_chosen(box):
    make_project(box)
    write(box.project / ".yarnrc.yml", "")
    write(box.project / "web/pnpm-lock.yaml", "")
    write(box.project / "web/package.json", "{}")
    env = values(box, "shell", env={"XDG_DATA_HOME": "", "PNPM_HOME": "relative"})["env"]
    assert env["pnpm_config_store_dir"] == f"{box.home}/.local/share/pnpm/store"
    assert env["YARN_GLOBAL_FOLDER"] == f"{box.home}/.yarn/berry" and not env["YARN_CACHE_FOLDER"]
    assert values(box, "-e", "YARN_CACHE_FOLDER=/a", "shell")["env"]["YARN_CACHE_FOLDER"] == "/a"


def test_stand_in_is_only_for_the_project(box):
    assert "only for a folder of the project" in box.refusal(
        "--set", 'mounts["/x"] = scratch { "~/.ssh", copy = true }', "--show", "shell")


def test_new_workspace_has_the_dependencies_but_nothing_masked_or_foreign(box):
    make_project(box)
    add_package(box.project, "left-pad")
    add_venv(box.project / ".venv")
    write(box.project / "target/CACHEDIR.TAG", "")
    write(box.project / "node_modules/left-pad/run", "#!/bin/sh\necho ran\n", 0o755)
    write(box.project / "node_modules/left-pad/secret.pem", "secret")
    box.host("mkdir node_modules/.bin; ln -s ../left-pad/run node_modules/.bin/run")
    seen = box.script("""node_modules/.bin/run; ls -A . node_modules/left-pad
        echo changed >node_modules/left-pad/run""", "-w", "w", "--set", 'mask = "**/*.pem"')
    assert seen.startswith("ran\n") and not {"secret.pem", ".venv", "target"} & set(seen.split())
    assert box.host("node_modules/.bin/run") == "ran\n"
    assert box.output("--diff", "w") == ""
    box.output("--drop", "w")


def test_workspace_keeps_even_an_unignored_environment_from_the_host(box):
    make_project(box)
    add_venv(box.project / "my [env]")
    box.script("test ! -e my*; mkdir 'my [env]'; echo box >'my [env]/pyvenv.cfg'; touch new",
               "-w", "w")
    box.output("--apply", "w")
    assert (box.project / "new").exists()
    assert "homebrew" in (box.project / "my [env]/pyvenv.cfg").read_text()


@pytest.mark.parametrize("word", ["a;b", "jq=1", "Jq", "./jq.deb", "jq-", "j*", "a b", "", "$(x)"])
def test_install_takes_only_names(box, word):
    before = box.snapshot()
    assert "is not the name of a Debian package" in box.refusal("--install", "tree", word)
    assert box.snapshot() == before


def test_installed_packages_are_for_the_tools_that_mount_that_project(box):
    box.tool({"mappings": ""})
    box.write({"projects.local.lua":
               f'if dbox.under "{box.project}" then dbox.install {{ "tree" }} end'})
    (box.home / "other").mkdir()
    assert "install-tree" in values(box, "claude")["build"]
    assert not values(box, "t")["build"]
    assert not values(box, "shell", cwd=box.home / "other")["build"]
