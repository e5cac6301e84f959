"""Each planted bug is found at its smallest, and its mended twin raises no alarm. benchmarks/bugs.py tries 20 seeds."""

import pytest
from testing.bugs import BUGS

from fdlsim.testing import explore, reproduce, search, verify

pytestmark = [
    pytest.mark.parametrize("bug", BUGS.values(), ids=BUGS),
    pytest.mark.filterwarnings("ignore::fdlsim.common.errors.FlowWarning"),
]


def test_hypothesis_finds_it_and_shrinks_it(bug):
    assert bug.is_minimal(search(bug.build(False), bug.invariant, **bug.options).counterexample)


def test_explore_finds_it_and_its_twists_reproduce_it(bug):
    scenario = bug.build(False)
    found = explore(scenario, bug.invariant, max_faults=4, **bug.options).counterexample
    assert bug.is_minimal(found)
    again = reproduce(scenario, *found.twists, input=found.input, number=found.number)
    assert again.timeline() == found.timeline()
    with pytest.raises(AssertionError):
        verify(again, bug.invariant)


def test_the_twin_holds(bug):
    twin = bug.build(True)
    search(twin, bug.invariant, **bug.options).assert_holds()
    explore(twin, bug.invariant, max_faults=max(bug.faults, 2), **bug.options).assert_holds()
