"""The modes of a terminal, as xterm and kitty specify them, after it has shown a transcript."""

import re

SEQUENCE = re.compile(r"\x1b\[([?<>=]?)([0-9;]*)([hlum])")
# The alternate screen, mouse reports, a hidden cursor, pastes, and kitty's keys on both screens.
ALL_MODES = r"\033[>1u\033[?1049h\033[>3u\033[>7u\033[?1002;1006h\033[?25l\033[?2004h\033[>4;2m"
TOOLS = {"on": {7, 1049, 1002, 1006, 2004}, "keys": ([1], [3, 7]), "other keys": 2}
PLAIN = {"on": {7, 25}, "keys": ([], []), "other keys": 0}


def modes(transcript):
    on, keys, other_keys = {7, 25}, ([], []), 0
    for prefix, text, final in SEQUENCE.findall(transcript):
        numbers, stack = [int(number or 0) for number in text.split(";")], keys[1049 in on]
        match prefix + final:
            case "?h":
                on |= {*numbers}
            case "?l":
                on -= {*numbers}
            case ">u":
                stack.append(numbers[0])
            case "<u":
                del stack[-(numbers[0] or 1):]
            case ">m":
                other_keys = (numbers + [0])[1]
    return {"on": on, "keys": keys, "other keys": other_keys}
