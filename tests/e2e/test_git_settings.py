"""Git's settings in the box: what is carried in, what falls back, and what stays out."""

import pytest

from harness.box import write
from harness.engine import BUSYBOX
from harness.guards import IDENTITY, make_repository

LFS = ('[filter "lfs"]\nclean = git-lfs clean -- %f\nsmudge = git-lfs smudge -- %f\n'
       "process = git-lfs filter-process\n")
COMMIT = "git commit -q --allow-empty -m next"


def configure(box, text):
    write(box.home / ".gitconfig", IDENTITY + text)


@pytest.mark.parametrize("file, setting", [
    (".config/git/ignore", ""), ("ignored", "[core]\nexcludesFile = ~/ignored\n")])
def test_globally_ignored_file_is_not_added(box, file, setting):
    make_repository(box)
    configure(box, setting)
    write(box.home / "dotfiles/ignore", ".env\n")
    (box.home / file).parent.mkdir(parents=True, exist_ok=True)
    (box.home / file).symlink_to(box.home / "dotfiles/ignore")
    assert box.sh("touch .env other; git add -A; git status -s") == "A  other\n"


@pytest.mark.parametrize("scope", ["GLOBAL", "SYSTEM"])
def test_lfs_stores_a_pointer_and_without_its_program_says_why_not(box, scope):
    make_repository(box)
    box.env.update({"GIT_CONFIG_NOSYSTEM": "0", "GIT_CONFIG_SYSTEM": "/dev/null",
                    f"GIT_CONFIG_{scope}": write(box.home / "lfs", IDENTITY + LFS)})
    write(box.project / ".gitattributes", "*.bin filter=lfs -text\n")
    script = "echo {} >a.bin; git add a.bin; git commit -qm large; git show HEAD:a.bin"
    assert "oid sha256:" in box.sh(script.format("large"))
    box.write({"shell/tool.lua": 'build.less = "rm /usr/bin/git-lfs /etc/gitconfig"'})
    result = box.run("shell", "sh", "-ec", script.format("larger"))
    assert result.status != 0 and "git-lfs" in result.err and "not found" in result.err


def test_programs_that_the_image_lacks_are_left_out_and_others_are_found_by_name(box):
    make_repository(box)
    configure(box, "[core]\neditor = nano\npager = delta\n[credential]\nhelper = osxkeychain\n"
                   "[sequence]\neditor = /opt/homebrew/bin/vim -n\n")
    result = box.run("shell", "sh", "-c", """
        git var GIT_EDITOR; git var GIT_PAGER; git config sequence.editor
        printf 'url=https://example.test\\n' | GIT_TERMINAL_PROMPT=0 git credential fill""",
                     env={"EDITOR": "code --wait", "PAGER": "bat"})
    assert result.out == "editor\npager\nvim -n\n" and "osxkeychain" not in result.err


def test_global_hooks_run_and_are_read_only(box):
    make_repository(box)
    configure(box, "[core]\nhooksPath = ~/hooks\n")
    write(box.home / "hooks/pre-commit",
          "#!/bin/sh\ngrep 'PRIVATE KEY-----' file\ntouch hooked\n", 0o755)
    box.sh(f'{COMMIT}; ! echo >>"$(git config core.hooksPath)/pre-commit"')
    assert (box.project / "hooked").exists()


def test_global_setting_lasts_for_the_run(box):
    make_repository(box)
    assert box.sh("git config --global a.b c; git config a.b; git config user.name") == "c\nTest\n"
    assert box.run("shell", "git", "config", "a.b").status == 1
    assert (box.home / ".gitconfig").read_text() == IDENTITY


def test_nothing_that_holds_a_credential_is_carried_in(box):
    make_repository(box)
    secret = "s3cr3t" + "0123456789abcdef"
    write(box.home / "private", f"[service]\nlogin = {secret}\n[core]\nabbrev = 11\n")
    write(box.home / "message", f"password = {secret}\n")
    write(box.home / ".git-credentials", f"https://me:{secret}@example.test\n")
    write(box.home / ".npmrc", f"save-exact=true\nregistry=https://example.test/{secret}/me/\n")
    write(box.home / "hooks/.env", f"ANYTHING={secret}\n")
    write(box.home / "hooks/pre-push", f"AWS_SECRET_ACCESS_KEY={secret}\n", 0o755)
    write(box.home / ".config/pip/pip.conf", f"[global]\nindex-url = https://a:{secret}@b.test\n")
    configure(box, f"""[include]\npath = private
        [github]\ntoken = {secret}\npat = {secret}
        [remote "a"]\nproxy = me:{secret}@proxy.test:8080
        [alias]\napi = !curl -u me:{secret} example.test
        [core]\nhooksPath = ~/hooks
        [http]\nextraHeader = Authorization: Bearer {secret}\nproxy = http://me:{secret}@proxy.test
        [url "https://{secret}@example.test/"]\ninsteadOf = https://example.test/
        [sendemail]\nsmtpPass = {secret}
        [credential]\nhelper = store
        [credential "https://a.test"]\nhelper = "!echo password={secret}"
        [commit]\ntemplate = ~/message\n""")
    result = box.run("shell", "sh", "-c", """git config --list; env; cat ~/.npmrc
                     find ~/.??* /sandbox /tmp -type f -size -100k -exec cat {} +""")
    assert "core.abbrev=11" in result.out and "save-exact" in result.out
    assert secret not in result.out
    assert "message" in result.err and "credential" in result.err


def test_file_that_the_projects_config_names_is_not_copied_in(box):
    make_repository(box)
    private = write(box.home / "diary", "dear diary\n")
    box.host(f"git config commit.template {private}")
    result = box.run("shell", "grep", "-rl", "dear diary", "/sandbox/", "/home/devuser")
    assert result.out == "" and f"-m {private}:ro" in result.err


def test_separate_git_dir_is_named_with_the_line_that_mounts_it(box):
    configure(box, "")
    box.host("git init -q --separate-git-dir ~/elsewhere")
    result = box.run("shell", "git", "status")
    assert result.status != 0 and f"not mounting {box.home}/elsewhere" in result.err
    box.write({"projects.lua": next(line for line in result.err.splitlines() if "under" in line)})
    result = box.run("shell", "sh", "-c",
                     f"{COMMIT} && ! touch ~/../..{box.home}/elsewhere/hooks/x")
    assert result.status == 0 and "dbox" not in result.err.replace(str(box.root), "")


def test_borrowed_objects_are_named_with_the_flag_that_shows_them(box):
    lender = make_repository(box, box.home / "lender")
    box.host(f"git clone -q --shared {lender} .")
    assert f"-m {lender}/.git/objects" in box.run("shell", "git", "log").err
    assert "first" in box.output("-m", f"{lender}/.git/objects:ro", "shell", "git", "log")


def test_image_without_git_runs_in_a_repository(box):
    make_repository(box)
    result = box.run("--set", f'image = "{BUSYBOX}"', "shell", "sh", "-c",
                     "command -v git || cat file")
    assert (result.out, result.err.count("warning")) == ("content\n", 0)


def test_list_of_ignores_loses_only_the_line_that_looks_like_a_credential(box):
    make_repository(box)
    write(box.home / ".config/git/ignore", "# secret: hush\n.env\n")
    result = box.run("shell", "sh", "-c", """touch .env other; git add -A; git status -s
                     cat "$(git config core.excludesfile)" """)
    assert (result.out, result.err) == ("A  other\n\n.env\n", "")


@pytest.mark.parametrize("command, more, stored", [
    ("/opt/bin/sed s/secret/gone/", "", "gone\n"), ("strip-secrets", "", ""),
    ("strip-secrets", "required = false\n", "secret\n")])
def test_file_is_not_stored_unfiltered_for_lack_of_the_filters_program(box, command, more, stored):
    make_repository(box)
    configure(box, f'[filter "strip"]\nclean = {command}\n{more}')
    write(box.project / ".gitattributes", "notes filter=strip\n")
    result = box.run("shell", "sh", "-ec", """echo secret >notes; git add notes; rm notes
                     git checkout -q notes; cat notes""")
    assert (result.status == 0, result.out) == (bool(stored), stored)


def test_scope_keeps_its_registry_and_loses_its_login(box):
    write(box.home / ".npmrc", "registry=https://mirror.test/\n@my:registry=https://my.test/\n"
                               "//my.test/:_authToken=hush\n")
    assert box.sh("cat ~/.npmrc") == "@my:registry=https://my.test/\n"
