import warnings

import pytest

from fdlsim.common.errors import FlowWarning


@pytest.fixture(autouse=True)
def _quiet_flow_warnings():
    """These tests read ``flow.warnings`` instead."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FlowWarning)
        yield
