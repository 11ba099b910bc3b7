"""Fixtures for the real agents, on top of the end-to-end suite's. scripts/test-agents runs them."""

import os

import pytest

pytest_plugins = ["e2e.conftest"]

from harness.network import PUBLIC, claim_name_server, tls_context  # noqa: E402
from harness.servers import serving  # noqa: E402
from model import Model  # noqa: E402

PROVIDERS = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com",
             "auth.openai.com", "platform.claude.com"]


@pytest.fixture
def gateway():
    assert "DBOX_TEST_NETNS" in os.environ, "real agents run only on the sealed engine"
    return os.environ["DBOX_TEST_GATEWAY"]


@pytest.fixture(autouse=True)
def built_images(box, gateway):
    """The same inputs as the builds had, so that each image is found and none is built."""
    box.env["DBOX_BASE_FROM"] = os.environ["DBOX_BASE_FROM"]
    box.write({"config": f"CA_CERTS={os.environ['DBOX_TEST_CA_CERTS']}\n"})


@pytest.fixture
def endpoint(gateway):
    """The mock model as a third party, at an address of its own."""
    with serving(Model(PUBLIC)) as model:
        yield model


@pytest.fixture
def provider(box, gateway):
    """The mock model under the providers' own names, so that an agent needs only a key."""
    certificate = box.tree / "provider.pem"
    names = claim_name_server(gateway)  # whoever has that may take port 443
    model = Model(PUBLIC, 443)
    model.certificate = certificate
    model.socket = tls_context(certificate, PROVIDERS).wrap_socket(
        model.socket, server_side=True, do_handshake_on_connect=False)
    box.write({"mappings": "f:provider.pem:/provider.pem:ro\n",
               "env": "SSL_CERT_FILE=/provider.pem\nNODE_EXTRA_CA_CERTS=/provider.pem\n"})
    with serving(names), serving(model):
        yield model
