import pytest
from hypothesis import given
from hypothesis import strategies as st

from syncd.config.durations import LONGEST, seconds


@pytest.mark.parametrize("value", [300, 300.0, "300", "5m", " 5 Min ", "5 minutes", "300 secs", "4m 60s"])
def test_five_minutes(value):
    assert seconds(value) == 300


@pytest.mark.parametrize(
    "value", ["", "m", 0, -5, "0.5s", "500ms", "1h 30", "1,5h", "2y", "367d", float("nan")]
)
def test_not_a_duration(value):
    assert seconds(value) is None


@given(st.integers(0, 300), st.integers(0, 99), st.integers(1, 99), st.sampled_from(["", " "]))
def test_parts_add_up(days, hours, minutes, space):
    assert (
        seconds(f"{days}d{space}{hours}h{space}{minutes}{space}min")
        == days * 86400 + hours * 3600 + minutes * 60
    )


@given(st.text() | st.text("0123456789. smhdw") | st.floats())
def test_any_value_is_in_range_or_none(value):
    found = seconds(value)
    assert found is None or 1 <= found <= LONGEST
