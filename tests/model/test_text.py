from kubehop.model.text import listed


def test_names_up_to_the_limit_are_all_shown_in_their_order():
    assert listed(iter("cab"), limit=3) == "c, a, b"
    assert listed([]) == ""


def test_names_past_the_limit_are_counted():
    assert listed("abcd", limit=3) == "a, b, c and 1 more"
    assert listed(map(str, range(5002)), limit=2) == "0, 1 and 5,000 more"
