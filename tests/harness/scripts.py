"""Shell text that several test files run in containers."""

# A NUL after each argument keeps empty ones and newlines apart.
PRINT_ARGUMENTS = 'for argument; do printf "%s\\0" "$argument"; done'
AWKWARD_ARGUMENTS = ["", "two  spaces", "new\nline", "\n", "*", "-h", "--", "$HOME", "'\"\\", "项目"]
IDLE = "echo ready; while :; do sleep 0.1; done"
RECORD_EXIT_CODE = 'echo "$DBOX_EXIT_CODE" > exit-code\n'


def printed_arguments(output):
    return output.split("\0")[:-1]
