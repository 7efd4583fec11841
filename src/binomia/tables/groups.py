"""Numbering the groups that one or more columns of names make, in sorted order."""

import re
import unicodedata
from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from binomia.errors import InputError, quote
from binomia.tables.table import Factor, is_text


def number_groups(
    factors: Mapping[str, Factor], rows: int, spellings: str | None
) -> tuple[NDArray[np.intp], dict[str, pd.Index]]:
    """Each row's group, counted from 0, and each group's name in each column."""
    group, count = np.zeros(rows, np.intp), 1
    names: dict[str, pd.Index] = {}
    for column, factor in factors.items():
        codes, distinct = _one_spelling(column, factor, spellings)
        order = distinct.argsort()
        rank = np.empty_like(order)
        rank[order] = np.arange(len(order))
        if count == 1:
            group, pairs = rank[codes], np.arange(len(order))
        else:
            group, pairs = pd.factorize(group * len(order) + rank[codes], sort=True)
        names = {earlier: values[pairs // len(order)] for earlier, values in names.items()}
        names[column], count = distinct[order[pairs % len(order)]], len(pairs)
    return group, names


def join_factors(first: Factor, second: Factor) -> Factor:
    """The rows of one and then of the other. Names of different types match if one spells the other."""
    one, other = first[1], second[1]
    if getattr(one, "tz", None) and getattr(other, "tz", None):
        one = one.tz_convert(other.tz)
    kinds = {one.dtype.kind, other.dtype.kind}
    if one.dtype != other.dtype and not (kinds <= set("iuf") or kinds == {"M"}):
        try:
            one, other = _typed_as(one, other), _typed_as(other, one)
        except (TypeError, ValueError):
            one, other = _as_text(one), _as_text(other)
    codes, names = pd.factorize(one.append(other))
    return np.concatenate([codes[first[0]], codes[second[0] + len(one)]]), names


def _typed_as(names: pd.Index, other: pd.Index) -> pd.Index:
    """Text as the numbers, dates or truth values that it spells, if the `other` names are such."""
    if names.dtype.kind in "fMb" and other.dtype.kind == "O":
        return names
    if other.dtype.kind == "f":
        return names.astype(str).astype(other.dtype)
    if isinstance(other.dtype, pd.DatetimeTZDtype):
        return pd.to_datetime(names.astype(str), format="ISO8601", utc=True).astype(other.dtype)
    if other.dtype.kind == "M" and names.astype(str).str.match(r"\d{4}").all():  # only year first is unambiguous
        return names.astype(str).astype(other.dtype)  # in that unit at once, as nanoseconds begin in 1677
    if other.dtype.kind == "b" and set(texts := names.astype(str).str.lower()) <= {"true", "false"}:
        return pd.Index(texts == "true")
    raise TypeError("only text holds both")


def _as_text(names: pd.Index) -> pd.Index:
    return names.astype(str).str.lower() if names.dtype.kind == "b" else names.astype(str)


def _one_spelling(column: str, factor: Factor, spellings: str | None) -> Factor:
    """North and NORTH may be one region, but AA and Aa are two genotypes, so only the user can say."""
    codes, distinct = factor
    if spellings == "keep" or not is_text(distinct):
        return factor
    texts = np.asarray(distinct, object).tolist()
    keys = plainest(texts)
    if keys == texts or len(set(keys)) == len(keys):
        return factor
    chosen: dict[str, str] = {}
    for key, text in sorted(zip(keys, texts, strict=True), key=lambda pair: _oddness(pair[1])):
        if chosen.setdefault(key, text) != text and spellings is None:
            raise InputError(
                f"in column {quote(column)}, {quote(chosen[key])} and {quote(text)} may be one name or two; "
                "spell them alike, or set the option spellings to merge or keep"
            )
    merged, names = pd.factorize(pd.Index([chosen[key] for key in keys]))
    return merged[codes], names


def plainest(texts: list[str]) -> list[str]:
    """Each name without its case, extra spaces and final stop. One long string is far quicker than many."""
    joined = unicodedata.normalize("NFKC", "\0".join([*texts, ""])).casefold().replace(".\0", "\0")
    keys = (re.sub("  +", " ", joined) if "  " in joined else joined).split("\0")[:-1]
    return keys if len(keys) == len(texts) else texts


def _oddness(text: str) -> tuple[object, ...]:
    return len(text.encode(errors="replace")), text.isupper(), text
