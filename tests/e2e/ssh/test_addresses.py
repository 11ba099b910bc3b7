"""The default network closes the other machine's addresses, which dbox has to ask for."""

from harness.far import in_far_workspace
from harness.network import OWN, VPN


def test_other_machines_addresses_are_listed_there_and_closed(box):
    """Both machines have the same ones here, so the test adds one to the saved answer."""
    assert VPN not in in_far_workspace(box, "cat /sandbox/firewall/hosts")
    [answer] = box.state.glob("engines/*/addresses")
    assert OWN in answer.read_text().split()
    answer.write_text(f"{VPN}\n")
    assert f"!{VPN}" in in_far_workspace(box, "cat /sandbox/firewall/hosts").split()
