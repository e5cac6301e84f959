import warnings

import pytest

from fdlsim import FlowWarning


@pytest.fixture(autouse=True)
def quiet():
    """Notes are asserted on where they are kept."""
    with warnings.catch_warnings(action="ignore", category=FlowWarning):
        yield
