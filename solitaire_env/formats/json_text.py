"""JSON values out of text, with errors that give the line."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import hjson

from ..errors import FormatError
from ..support.checks import brief

# What may stand between values: space, the commas of an array, comments and Markdown's fences.
_GAP = re.compile(r"(?:[\s,]+|(?:#|//|```).*)*+")
_OPENING = re.compile(_GAP.pattern + r"\[?\s*+\{")
# Where strict JSON stops at single quotes, a comment or a trailing comma. Hjson reads those, but
# it is slower, and it takes most other mistakes for unquoted text and reports them too late.
_SLIPS = tuple("'#/,]}")


def opens_as_json(text: str) -> bool:
    """Whether the text begins with an object, or with an array of them."""
    return _OPENING.match(text) is not None


def json_values(text: str) -> Iterator[tuple[int, Any]]:
    """Each value and the line it starts on. They may follow one another, or be in one array."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeats)
    at = counted = 0
    line, in_array = 1, False
    while (gap := _GAP.match(text, at)) and (at := gap.end()) < len(text):
        line += text.count("\n", counted, at)
        counted = at
        if text[at] == ("]" if in_array else "["):
            at, in_array = at + 1, not in_array
            continue
        try:
            value, at = decoder.raw_decode(text, at)
        except (json.JSONDecodeError, hjson.HjsonDecodeError) as error:
            if isinstance(error, json.JSONDecodeError) and text.startswith(_SLIPS, error.pos):
                decoder = hjson.HjsonDecoder(object_pairs_hook=_without_repeats)
                continue
            near = brief(text[max(at, error.pos - 12) : error.pos + 8].strip())
            begun = f", in what begins on line {line}" if error.lineno != line else ""
            raise FormatError(
                f"line {error.lineno}, column {error.colno}: not valid JSON near {near}{begun}: "
                "look for a missing quote, comma or bracket, or a stray backslash"
            ) from None
        except FormatError as error:
            raise FormatError(f"line {line}: {error}") from None
        except IndexError:  # Hjson's way to say so
            raise FormatError(f"line {line}: the text ends inside a comment or a string") from None
        except (ValueError, OverflowError, RecursionError):
            raise FormatError(f"line {line}: a number is too long, or nesting too deep") from None
        yield line, value
    if in_array:
        raise FormatError(f"line {line}: the text ends before its array is closed with ']'")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise FormatError(f"the key {brief(key)} is given twice")
    return value
