"""Cutting lines of text into columns with array operations, so that only distinct cells become strings.

`pandas.read_csv` takes twice as long to give cells as text. The result is that of the `csv` module, which is left to
read whatever is declined here.
"""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Positions = NDArray[np.intp]

_NEWLINE, _QUOTE, _ZERO = b'\n"0'
_QUOTED = re.compile(r'"((?:[^"\n]|"")*)"([^"]*)')
_LOW_BYTES = np.array([256**count - 1 for count in range(9)], np.uint64)
_LONGEST_HASHED = 64
_LIKELY_DISTINCT = 4096


class Irregular(Exception):
    """A row is too wide or runs over several lines, or a quotation mark is inside a cell."""


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == _NEWLINE))


def cut(
    block: bytes, separator: str, width: int, needed: Collection[int], *, words_matter: bool
) -> list[pd.Categorical]:
    """The columns, with a cell for each line.

    Those not `needed` are left blank, unless a row would then seem empty, or `words_matter` and a cell may end in one.
    """
    text = np.frombuffer(block, np.uint8)
    is_end = text == _NEWLINE
    lines = int(np.count_nonzero(is_end))
    is_end |= text == ord(separator)
    ends = np.flatnonzero(is_end)
    if b'"' in block:
        is_quoted = np.logical_xor.accumulate(text == _QUOTE)[ends]
        if (text[ends[is_quoted]] == _NEWLINE).any():
            raise Irregular
        ends = ends[~is_quoted]
    starts = np.empty_like(ends)
    starts[0] = 0
    np.add(ends[:-1], 1, out=starts[1:])
    if len(ends) != lines * width or (text[ends[width - 1 :: width]] != _NEWLINE).any():
        starts, ends = _padded(starts, ends, text[ends] == _NEWLINE, lines, width)
    octets = np.ndarray(len(block) + _LONGEST_HASHED, "<u8", block + bytes(_LONGEST_HASHED + 8), strides=(1,))
    chosen, others = set(needed), set(range(width)) - set(needed)
    if words_matter:
        chosen |= {at for at in others if (text[ends[at::width] - 1] - _ZERO > 9).any()}
    if b'"' in block:  # only cutting shows whether the marks enclose whole cells
        chosen |= set(pd.unique(np.searchsorted(ends, np.flatnonzero(text == _QUOTE)[::2]) % width))
    columns = {at: _column(block, octets, starts[at::width], ends[at::width]) for at in chosen}
    if others and not any(all(map(str.strip, column.categories.tolist())) for column in columns.values()):
        columns |= {at: _column(block, octets, starts[at::width], ends[at::width]) for at in others - chosen}
    blank = pd.Categorical.from_codes(np.zeros(lines, np.int8), pd.Index([""], dtype=object), validate=False)
    return [columns.get(at, blank) for at in range(width)]


def _padded(starts: Positions, ends: Positions, is_last: NDArray[np.bool_], lines: int, width: int) -> list[Positions]:
    """The starts and ends, with empty cells added to short rows."""
    lasts = np.flatnonzero(is_last)
    widths = np.diff(lasts, prepend=-1)
    if widths.max() > width or lines * width > 16 * len(ends):  # the second would waste memory
        raise Irregular
    added = np.repeat(lasts, width - widths)
    return [np.insert(each, added + 1, ends[added]) for each in (starts, ends)]


def _column(block: bytes, octets: NDArray[np.uint64], starts: Positions, ends: Positions) -> pd.Categorical:
    """`octets` holds the eight bytes that begin at each position, so cells are hashed eight bytes at a time."""
    sizes = ends - starts
    if (longest := int(sizes.max())) > _LONGEST_HASHED:
        cells = [block[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        codes, distinct = pd.factorize(np.array(cells, object))
    else:
        parts = [octets[starts] & _LOW_BYTES.take(sizes, mode="clip")]
        codes, distinct = pd.factorize(parts[0], size_hint=_LIKELY_DISTINCT)
        for offset in range(8, longest, 8):
            parts.append(part := octets[offset:][starts] & _LOW_BYTES.take(sizes - offset, mode="clip"))
            if longest - offset > 4:  # or else it fits beside the codes as it is
                part = pd.factorize(part, size_hint=_LIKELY_DISTINCT)[0]
            codes, distinct = pd.factorize(codes << 32 | part.view(np.int64), size_hint=_LIKELY_DISTINCT)
        if len(parts) > 1:
            examples = np.empty(len(distinct), np.intp)
            examples[codes] = np.arange(len(codes))
            distinct = np.column_stack([part[examples] for part in parts])
        distinct = distinct.view(f"S{8 * len(parts)}").ravel()
    joined = "\0" + b"\0".join(distinct.tolist()).decode()
    texts = joined.split("\0")[1:]
    if '"' in joined or "\0 " in joined:
        merged, texts = pd.factorize(np.array(list(map(_unquoted, texts)), object))
        codes = merged[codes]
    return pd.Categorical.from_codes(codes, pd.Index(texts, dtype=object), validate=False)


def _unquoted(cell: str) -> str:
    if '"' not in (cell := cell.lstrip(" ")):
        return cell
    if not (found := _QUOTED.fullmatch(cell)):
        raise Irregular
    return found[1].replace('""', '"') + found[2]
