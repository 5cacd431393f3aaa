from hypothesis import given
from hypothesis import strategies as st

from streams.kafka.ledger import MOST_BYTES, Ledger


@given(st.sets(st.integers(0, 200), min_size=1).flatmap(lambda each: st.permutations(sorted(each))))
def test_the_safe_offset_is_the_first_unfinished_one_whatever_the_gaps_and_order(offsets):
    ledger = Ledger(1000)
    for offset in sorted(offsets):
        ledger.fetched(offset, 10)
    ledger.position, ledger.end = 205, 210
    for done, offset in enumerate(offsets):
        assert (ledger.safe_offset, ledger.lag) == (min(offsets[done:]), len(offsets) - done + 5)
        ledger.finish(offset)
    assert (ledger.safe_offset, ledger.room) == (205, 1000)


def test_large_records_fill_a_partition_sooner():
    ledger = Ledger(1000)
    ledger.fetched(0, MOST_BYTES)
    assert ledger.room == 0
