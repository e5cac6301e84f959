"""The pytest fixture. Every run of pytest loads this file, so it imports nothing of fdlsim's until it is used."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from fdlsim.swf.local import Service


@pytest.fixture
def swf_service() -> Iterator["Service"]:
    """A fresh swf.Service that serves every boto3 SWF client, whenever it was made, and is closed after the test."""
    from fdlsim.swf.local import Service

    service = Service()
    with service.intercept(), service:
        yield service
