import socket

import boto3  # noqa: F401  # now, since urllib3 makes a socket on import to see whether there is IPv6
import pytest
from swf.support import Domain

from fdlsim import swf as fdlsim_swf


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """No request can leave: there are no sockets, real credentials or metadata service."""

    def refuse(*_, **__):
        pytest.fail("a socket was opened, or a name looked up")

    monkeypatch.setattr(socket.socket, "__init__", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
    monkeypatch.delenv("AWS_PROFILE", raising=False)


@pytest.fixture
def make():
    services = []

    def make(**quotas):
        services.append(fdlsim_swf.Service(quotas=fdlsim_swf.Quotas(**quotas)))
        return Domain(services[-1])

    yield make
    for service in services:
        service.close()


@pytest.fixture
def shop(make):
    return make()
