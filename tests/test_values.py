"""Which values count as given, and which become blanks."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twinhead.text.values import blank_values, given_by, settled


@pytest.mark.parametrize(
    ("conversation", "reply", "expected"),
    [
        ("How much is it?", "It is $1,250.50.", "It is $___."),
        ("", "Call +44 20 7836 1234 or (415) 555-0142.", "Call ___ or (___) ___."),
        ("408 then 729", "Call 408-729.", "Call ___."),
        ("", "Write to kim@example.org or @kim_s.", "Write to ___ or ___."),
        ("", "See https://a.example/x?y=z, www.b.example or shop.example.com/sale.", "See ___, ___ or ___."),
        ("", "Your code is AB12-X9, or ord_77.", "Your code is ___, or ___."),
        ("", "It is at 590 West Peachtree Street, on the 3rd.", "It is at ___, on the ___."),
        ("", "Take 10mg at 6:30pm in a 4-star hotel.", "Take ___mg at ___pm in a ___-star hotel."),
        ("", "Take three tablets, or one pill, on March fifth.", "Take ___ tablets, or ___ pill, on March ___."),
        ("It is 15 or 5:30", "It is 5 or 1.", "It is ___ or ___."),
        ("一天吃几次", "一天三次，每次5毫升，看一下", "一天___次，每次___毫升，看一下"),
        ("", "It costs $___,___ or ______.", "It costs $___ or ___."),
    ],
)
def test_a_value_that_was_not_given_becomes_a_blank(conversation, reply, expected):
    assert blank_values(reply, given_by(conversation)) == expected


@pytest.mark.parametrize(
    ("conversation", "reply"),
    [
        ("", "That one is the first in New York.Confirm it, e.g. by mail. 十分好"),
        ("Two of us, on the twenty-first", "For 2 on the 21st, both two."),
        ("one hundred and fifty bucks, or two thousand", "$150 or $2000"),
        ("I am KIM@Example.org, order ab12", "kim@example.org, AB12"),
        ("at 6pm for 2-3 nights", "At 6 pm, 2 or 3 nights."),
        ("发烧两天，二十五公斤", "发烧2天，25公斤"),
        ("I live at 12 Oak Street.", "12 Oak Street, at number 12."),
    ],
)
def test_given_values_and_plain_words_stay(conversation, reply):
    assert blank_values(reply, given_by(conversation)) == reply


pieces = [
    *" ,.-:@+/_7",
    " 7",
    " 12",
    "th",
    " two",
    " twenty",
    " one",
    " hundred",
    " and",
    " Oak",
    " Street",
    " pill",
    "kim",
]


@settings(max_examples=1500, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*pieces, ".org", "三", "天", "好", "___", "+1"]), max_size=9),
    st.sets(st.sampled_from(["7", "2", "1"])),
)
def test_streamed_text_is_never_taken_back(tokens, known):
    final = blank_values("".join(tokens), known)
    assert blank_values(final, known) == final
    for count in range(len(tokens)):
        assert final.startswith(blank_values(settled("".join(tokens[:count])), known).rstrip())
