"""Lengths of time as people type them."""

import re

_UNITS = {"": 1, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_UNITS |= {"h": 3600, "hr": 3600, "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_PART = r"(\d{1,9}(?:\.\d{1,9})?)(?![\d.])\s*([a-z]*+)\s*"
LONGEST = 366 * 86400


def seconds(value: str | float) -> float | None:
    """`300`, `5m`, `5 min` or `1h 30m` in seconds. None unless it is from a second to a year."""
    text = str(value).strip().lower()
    parts = re.findall(_PART, text)
    if re.sub(_PART, "", text):
        return None
    total = 0.0
    for number, unit in parts:
        singular = unit.removesuffix("s") if len(unit) > 2 else unit
        if singular not in _UNITS or (not unit and len(parts) > 1):
            return None
        total += float(number) * _UNITS[singular]
    return total if 1 <= total <= LONGEST else None
