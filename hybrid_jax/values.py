"""The types of settings, which read values as people type them in a file or an option."""

import math
import numbers
import os
import re
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator

LONGEST_TEXT = 4096
LONGEST_LIST = 4096
MOST_LAYERS, WIDEST_LAYER = 64, 16384

T = TypeVar("T")


def _number(value: Any) -> float:
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("must be a number, written like 1000, 0.5 or 3e-4")
    return number


def _whole(value: Any) -> float:
    if isinstance(value, str) and re.fullmatch(r"\s*[1-9]\d{0,2}\.000\s*", value):
        raise ValueError("must be written with no mark between the thousands")
    return _number(value)


def _text(value: Any) -> str:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(value, str) or len(value) > LONGEST_TEXT or "\0" in value:
        raise ValueError(f"must be text of at most {LONGEST_TEXT:,} characters")
    return value.strip()


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _none_if_blank(value: Any) -> Any:
    return None if isinstance(value, str) and _word(value) in ("", "~", "null", "none") else value


def _numbers(value: Any) -> tuple[float, ...]:
    items = re.findall(r"[^\s,\[\]()]+", value) if isinstance(value, str) else value
    items = [items] if isinstance(items, numbers.Real) else items
    if isinstance(items, Mapping) or not hasattr(items, "__len__") or not len(items):
        raise ValueError("must be given a list of numbers")
    if len(items) > LONGEST_LIST:
        raise ValueError(f"must be given at most {LONGEST_LIST:,} numbers")
    if any(isinstance(item, str) and re.match(r"0\d", item) for item in items):
        raise ValueError("must be written with decimal points, as in 0.05")
    return tuple(map(_number, items))


def _widths(value: Any) -> tuple[float, ...]:
    widths = _numbers(value)
    if len(widths) > MOST_LAYERS or any(w % 1 or not 1 <= w <= WIDEST_LAYER for w in widths):
        raise ValueError(f"must be at most {MOST_LAYERS} whole numbers from 1 to {WIDEST_LAYER}")
    return widths


def _sweep(value: Any) -> dict[str, tuple[float, ...]]:
    """From a mapping to lists, or from text such as "scale=1,2 entropy=0.01,0.03"."""
    if isinstance(value, str):
        _, *parts = re.split(r"(?:^|\s)(\w+)=", value.strip())
        lists = dict(zip(parts[::2], parts[1::2], strict=True))
        is_sound = re.match(r"\s*\w+=", value) and 2 * len(lists) == len(parts)
    else:
        lists, is_sound = value, isinstance(value, Mapping)
        for text in lists.values() if is_sound else ():
            if isinstance(text, str) and re.fullmatch(r"\s*\d+,\d+\s*", text):
                raise ValueError(
                    "must say whether a comma parts two numbers, as in [0, 5], "
                    "or is a decimal point, as in [0.5]"
                )
    if not is_sound:
        raise ValueError("must give each setting once, with a list of values")
    sweep = {str(name): _numbers(values) for name, values in lists.items()}
    if any(len(set(values)) < len(values) for values in sweep.values()):
        raise ValueError("must give each value once")
    return sweep


Real = Annotated[float, BeforeValidator(_number)]
Whole = Annotated[int, BeforeValidator(_whole)]
Text = Annotated[str, BeforeValidator(_text)]
Flag = Annotated[bool, BeforeValidator(_word)]
Widths = Annotated[tuple[int, ...], BeforeValidator(_widths)]
Sweep = Annotated[dict[str, tuple[float, ...]], BeforeValidator(_sweep)]
Choice = Annotated[T, BeforeValidator(_word)]
Maybe = Annotated[T | None, BeforeValidator(_none_if_blank)]
