import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.text.masking import mask

PRIVATE = [
    "4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111", "3782 822463 10005",
    "4111, 1111, 1111, 1111", "４１１１ １１１１ １１１１ １１１１", "4111\u200b1111\u200b1111\u200b1111",
    "123-45-6789", "123 45 6789", "12345678", "(415) 555-0132", "+44 20 7946 0958", "415.555.0132",
    "555-0132", "GB29 NWBK 6016 1331 9268 19", "DE89370400440532013000",
    "ana.o'neil+loans@mail.example.org", "josé@example.com",
]  # fmt: skip


@pytest.mark.parametrize("private", PRIVATE)
def test_private_details_are_hidden_and_the_words_around_them_stay(private):
    masked = mask(f"Reach me, {private}, today.")
    assert masked.startswith("Reach me, ") and masked.endswith(", today.")
    assert not any(character.isalnum() for character in masked[10:-8])


@pytest.mark.parametrize("text", ["account 48213", "card ending in 4821", "acct no. AB-48213"])
def test_a_short_number_is_hidden_when_it_is_named(text):
    assert not any(character.isdigit() for character in mask(text))


@pytest.mark.parametrize(
    "text",
    [
        "She is 67, earns $85,000 and owes $1,250,000.50 at 6.25% APR.",
        "Filed 2024-01-15, or 01/15/2024, for 2023-2024 under 12 CFR 1002.6.",
        "A score of 720, a loan of $1250000 and a 401(k).",
    ],
)
def test_figures_that_a_reviewer_needs_stay(text):
    assert mask(text) == text


@given(st.sampled_from(PRIVATE), st.integers(0, 60), st.integers(0, 60))
def test_a_cut_through_a_detail_shows_no_part_of_it(private, start, length):
    text = f"{'word ' * 400}and {private} then"
    start += 1990
    assert mask(text, start, start + length) == mask(text)[start : start + length]


@given(st.text(alphabet="0123456789 -.@aB,$(é\n"))
def test_the_length_is_kept(text):
    assert len(mask(text)) == len(text)


@pytest.mark.parametrize("unit", ["1", "1 ", "a", "a.", "a@", "card ", "AB12 "])
def test_a_mebibyte_of_near_matches_is_got_through(unit):
    text = unit * ((1 << 20) // len(unit))
    assert len(mask(text)) == len(text)


@pytest.mark.parametrize(
    "text",
    [
        "| 4111 | 1111 | 1111 | 1111 |",
        r"4111\n1111\n1111\n1111",
        "123    45    6789",
        r"**a\_b**@example.com",
    ],
)
def test_tables_escapes_and_markup_hide_nothing(text):
    assert not any(map(str.isalnum, mask(text)))
