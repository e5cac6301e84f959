"""A pytest plugin that runs moto's SWF tests on fdlsim: their ``mock_aws``, ``freeze_time`` and ``sleep`` are ours."""

import contextlib
import os
import socket
import sys
import types
from datetime import UTC, datetime

import moto
import pytest

from fdlsim import swf

service = None
moto.mock_aws = lambda test: test


@contextlib.contextmanager
def freeze_time(text):
    moment = datetime.fromisoformat(text.removesuffix(" UTC")).replace(tzinfo=UTC)
    service.sleep((moment - service.date).total_seconds())
    yield


sys.modules["freezegun"] = types.SimpleNamespace(freeze_time=freeze_time)


@pytest.fixture(autouse=True)
def served(request, monkeypatch):
    global service
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    monkeypatch.setattr(socket.socket, "__init__", lambda *_, **__: pytest.fail("a socket was opened"))
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: pytest.fail("a name was looked up"))
    # Tests that set the clock begin in 2015, and the others filter by today's date.
    frozen = "freeze_time" in vars(request.module)
    service = swf.Service(start="2015-01-01T12:00:00Z" if frozen else datetime.now(UTC))
    monkeypatch.setattr(request.module, "sleep", service.sleep, raising=False)
    with service.intercept(), service:
        yield
