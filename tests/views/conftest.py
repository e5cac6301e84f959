import sys
import warnings
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import fdlsim as fs


@pytest.fixture(autouse=True)
def _quiet_flow_warnings():
    with warnings.catch_warnings(action="ignore", category=fs.FlowWarning):
        yield


@pytest.fixture(scope="session")
def flows():
    return Path(__file__).parents[2] / "flows"


@pytest.fixture(scope="session")
def order(flows):
    return fs.load_scenario(flows / "order.scenario.yaml")


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
