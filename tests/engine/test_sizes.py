import json

from hypothesis import given, settings
from hypothesis import strategies as st

from fdlsim.interpreter.sizes import Sizes

BIG = [["中" * 2000], {"rows": list(range(2000))}, "x" * 5000]
values = st.recursive(
    st.sampled_from([None, True, 7, 0.5, "", 'a"\n', *BIG]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["", "k", '"', "名"]), inner),
)


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.lists(values, min_size=1, max_size=5))
def test_measuring_by_parts_gives_the_size_of_compact_json(several):
    sizes = Sizes(several[:1])
    for value in [*several, tuple(several), *several]:
        assert sizes.by_parts(value) == len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode())
