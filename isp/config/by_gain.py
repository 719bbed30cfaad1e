"""Parameters that are tables by the sensor's gain, as in `{by_gain: {1: 0.8, 16: 0.2}}`."""

from bisect import bisect_right
from collections.abc import Mapping
from math import log
from typing import Any

KEY = "by_gain"

type GainTable = dict[float, Any]
"""A parameter's value at each of some rising gains, where ISO 100 is 1."""


def is_table(value: object) -> bool:
    """Return whether a parameter's value is written as a table by gain."""
    return isinstance(value, Mapping) and KEY in value


def parse_table(name: str, written: Mapping[str, Any]) -> GainTable:
    """Return the table that is written for the parameter `name`, with its values unchecked."""
    rows = written[KEY]
    try:
        table = {float(gain): value for gain, value in rows.items()}
    except AttributeError, TypeError, ValueError:
        table = {}
    in_range = all(1e-4 <= gain <= 1e6 for gain in table)
    if len(written) > 1 or not table or len(table) < len(rows) or not in_range:
        raise ValueError(
            f"{name}: {KEY} maps distinct positive gains to values, "
            f"as in {{{KEY}: {{1: 0.8, 16: 0.2}}}}"
        )
    return {gain: table[gain] for gain in sorted(table)}


def value_at(table: GainTable, gain: float) -> Any:
    """Return the table's value at a gain. Beyond its ends, that is the nearest one.

    Real numbers are interpolated in stops, also within lists and maps of equal shape. Any other
    value holds from its own gain up to the next.
    """
    gains = list(table)
    index = bisect_right(gains, gain)
    if index in (0, len(gains)):
        return table[gains[-1 if index else 0]]
    low, high = gains[index - 1], gains[index]
    try:
        return _blend(table[low], table[high], log(gain / low) / log(high / low))
    except ValueError:
        return table[low]


def _blend(low: Any, high: Any, share: float) -> Any:
    if isinstance(low, float) and isinstance(high, float):
        return low + share * (high - low)
    if isinstance(low, list | tuple) and isinstance(high, list | tuple):
        return [_blend(*pair, share) for pair in zip(low, high, strict=True)]
    if isinstance(low, dict) and isinstance(high, dict) and low.keys() == high.keys():
        return {key: _blend(low[key], high[key], share) for key in low}
    if low != high:
        raise ValueError("the values cannot be interpolated")
    return low
