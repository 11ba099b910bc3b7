"""`mask` hides files of the project, and scratch() keeps a folder apart from the host's."""

from harness.box import write
from harness.guards import (appending, assert_guarded, make_repository, reading, renaming,
                            write_files)

UNMASKED = ("--set", "mask = nil")


def test_masked_files_and_folders_are_unreadable_and_the_originals_untouched(box):
    hidden = (".env", "secrets/key", "a b/.x.pem", "deep/er/est/token")
    write_files(box.project, *hidden, "open", "top.pem", "deep/open")
    box.tool({"tool.lua": 'mask = { ".env", "secrets/", "*/*.pem", "**/token", "absent" }'})
    assert_guarded(box, [*reading(*hidden, "secrets"), *renaming(".env", "secrets", "deep"),
                         "touch .env", "touch secrets/new; rm secrets/new"],
                   still=[*reading("top.pem"), *appending("open", "new", "deep/open")],
                   off=UNMASKED, tool="t")
    assert {(box.project / name).read_text() for name in hidden} == {"content\n"}
    assert not (box.project / "absent").exists()


def test_mask_holds_under_every_mount_and_through_symlinks(box):
    write_files(box.project, "secrets/inner/key", "real/dev.env", "sub/.env")
    (box.project / ".env").symlink_to("real/dev.env")
    (box.project / "alias").symlink_to("secrets")
    (box.home / "typed").symlink_to(box.project)
    make_repository(box)
    box.tool({"mappings": "d:{repo}:{repo}\nd:{repo}:/again:ro\nd:{repo}/secrets/inner:/inner\n"
                          "f:{repo}/real/dev.env:/one\n",
              "config": 'MASK=".env secrets"\n'})
    assert_guarded(box, reading(".env", "../.env", "../real/dev.env", "../alias/inner/key",
                                "/again/secrets", "/again/sub/.env", "/inner", "/one"),
                   off=UNMASKED, tool="t", cwd=box.home / "typed/sub")


def test_masked_path_under_another_mount_cannot_be_moved_away_from_its_pattern(box):
    write_files(box.project, "outer/covered/key")
    box.tool({"tool.lua": 'mask = "outer/covered/key"; mounts["outer/covered"] = scratch()'})
    assert_guarded(box, renaming("outer"), off=UNMASKED, tool="t")


def test_mask_covers_a_file_that_a_host_hook_makes(box):
    box.tool({"tool.lua": 'mask = ".env"\nhost_pre.make = function(run)\n'
                          '  run.exec { "sh", "-c", "echo made >.env" }\nend\n'
                          'host_post.drop = function(run) run.exec { "rm", ".env" } end'})
    assert assert_guarded(box, reading(".env"), off=UNMASKED, tool="t") == ""


def test_mask_does_not_hide_what_git_has_stored(box):
    make_repository(box)
    output = box.output("--set", 'mask = "file"', "shell", "sh", "-c",
                        "cat file; git show HEAD:file; git status --porcelain")
    assert output == "content\n"


def test_only_a_double_star_walks_the_tree_and_a_locked_folder_stops_it(box, needs_root):
    write_files(box.project, "a/.env", "a/b/locked/.env")
    box.become(1500, 1500)
    (box.project / "a/b/locked").chmod(0)
    assert box.output("--set", 'mask = { ".env", "*/.env" }', "shell", "cat", "a/.env") == ""
    assert f"cannot look into {box.project}/a/b/locked" in box.refusal(
        "--set", 'mask = "**/.env"', "shell", "true")


def test_too_many_matches_stop_the_run(box):
    write_files(box.project, *(f"keys/{number}.pem" for number in range(1001)))
    assert "name their directory" in box.refusal("--set", 'mask = "**/*.pem"', "shell", "true")


def test_scratch_is_kept_for_each_project_apart_from_the_hosts_folder(box):
    write(box.project / "node_modules/host", "")
    (box.home / "other").mkdir()
    box.tool({"tool.lua": 'mounts.node_modules = scratch()'})
    assert box.sh("ls node_modules") == "host\n"
    assert box.sh("ls node_modules; touch node_modules/inside", "t") == ""
    assert box.sh("ls node_modules", "t") == "inside\n"
    assert box.sh("ls node_modules", "t", cwd=box.home / "other") == ""
    assert [path.name for path in (box.project / "node_modules").iterdir()] == ["host"]


def test_scratch_does_not_follow_a_symlink_out_of_the_project(box):
    (box.project / "node_modules").symlink_to(box.home / "elsewhere")
    box.tool({"tool.lua": 'mounts.node_modules = scratch()'})
    assert "symlink that leads out" in box.refusal("t", "true")
    assert not (box.home / "elsewhere").exists()
