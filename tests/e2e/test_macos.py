"""Habits of macOS, given to `d` on Linux by a preloaded library."""

import subprocess

from harness.box import write

POLL = """
#define _GNU_SOURCE
#include <poll.h>
#include <unistd.h>
int poll(struct pollfd *fds, nfds_t count, int ms)
{
    int refused = 0;
    for (nfds_t i = 0; i < count; i++) {
        fds[i].revents = isatty(fds[i].fd) ? POLLNVAL : 0;
        refused += isatty(fds[i].fd);
    }
    struct timespec timeout = {ms / 1000, ms % 1000 * 1000000};
    return refused ? refused : ppoll(fds, count, ms < 0 ? NULL : &timeout, NULL);
}
"""


def test_prompt_works_where_poll_refuses_the_terminal(plain_box):
    box, library = plain_box, plain_box.root / "poll.so"
    source = write(box.root / "poll.c", POLL)
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source], check=True)
    prompt = "sleep 0.2; printf name:; read name; echo hello $name"
    for redirection in ("</dev/tty", "</dev/tty | cat"):
        terminal = box.host_terminal(
            "-c", f"LD_PRELOAD={library} {box.d} shell sh -c '{prompt}' {redirection}")
        terminal.expect_exact("name:")
        terminal.sendline("ada")
        terminal.expect_exact("hello ada")
        assert terminal.finish() == 0
