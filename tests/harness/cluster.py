"""The tests' own view of the cluster."""

import json
import os
import subprocess

ENGINE = "kubernetes://test/dbox"


def admin(*words, given=None):
    """What kubectl prints, decoded for `get`."""
    output = subprocess.check_output(
        [os.environ["DBOX_TEST_KUBECTL"], "--kubeconfig", os.environ["DBOX_TEST_ADMIN_KUBECONFIG"],
         "--namespace", "dbox", *words, *(["--output=json"] if words[0] == "get" else [])],
        input=given and json.dumps(given), text=True)
    return json.loads(output) if words[0] == "get" else output
