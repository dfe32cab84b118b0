from hypothesis import given
from hypothesis import strategies as st

from evals.blame.edits import harmful_groups

EDITS = [f"e{n}" for n in range(12)]
some_edits = st.sets(st.sampled_from(EDITS), min_size=1, max_size=3)


@given(st.lists(some_edits, min_size=1, max_size=3), st.sets(st.sampled_from(EDITS)))
def test_each_group_fails_with_nothing_to_spare_and_the_rest_passes(harmful, suspects):
    def fails(applied):
        return any(group <= set(applied) for group in harmful)

    groups = harmful_groups(EDITS, fails, suspects)
    for group in groups:
        assert fails(group)
        assert not any(fails(set(group) - {edit}) for edit in group)
    assert not fails(set(EDITS).difference(*groups))
