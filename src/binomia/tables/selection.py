"""The rows that the options `where` and `missing` leave."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pandas.api.types import is_list_like

from binomia.errors import unknown_name
from binomia.tables.cells import is_blank, parse_label, restore_text
from binomia.tables.grid import is_empty
from binomia.tables.groups import plainest
from binomia.tables.table import Table, factorize

_MOST_SUGGESTED = 5000


def matching(batches: Iterable[Table], given: Mapping[str, Any]) -> Iterator[Table]:
    """The rows with one of the wanted names in each column. A name that no row has is refused, as it may be a slip."""
    where = {
        str(column): list(map(spelt, value if is_list_like(value) else [value])) for column, value in given.items()
    }
    seen: dict[str, dict[str, None]] = {column: {} for column in where}
    absent, name = {column: list(wanted) for column, wanted in where.items()}, ""
    for batch in batches:
        keep, name = np.ones(len(batch), bool), batch.name
        for column, wanted in where.items():
            codes, cells = batch.distinct(column)
            names = [spelt(restore_text(cell) if isinstance(cell, str) else cell) for cell in cells.tolist()]
            keys, wanted_keys = plainest(names), plainest(wanted)
            same, alike = (np.append(np.isin(*pair), False) for pair in ((names, wanted), (keys, wanted_keys)))
            if batch.options.spellings is None:
                rule = "is nearly what where asks for; spell them alike, or set the option spellings to merge or keep"
                batch.refuse((alike & ~same)[codes], column, rule)
            chosen = alike if batch.options.spellings == "merge" else same
            keep &= chosen[codes]
            found = {key for key, is_chosen in zip(keys, chosen, strict=False) if is_chosen}
            absent[column] = [each for each in absent[column] if plainest([each])[0] not in found]
            if absent[column] and len(seen[column]) < _MOST_SUGGESTED:
                seen[column] |= dict.fromkeys(names)
        yield batch.only(keep)
    for column, names in absent.items():
        if names and name:
            raise unknown_name(column, names[0], list(seen[column]), place=name)


def spelt(cell: Any) -> str:
    """A cell or a wanted value as text, alike whether it came typed or from a file of text."""
    return str(cell).lower() if isinstance(cell, bool | np.bool_) else parse_label(cell).removesuffix(" 00:00:00")


def complete(table: Table, columns: Iterable[str], names: Collection[str] = ()) -> Table:
    """With missing="drop", the rows that have all these `columns` filled. Among `names`, NA is one: Namibia's."""
    if table.options.missing != "drop":
        return table
    blank: NDArray[np.bool_] = np.zeros(len(table), bool)
    for column in filter(table.__contains__, columns):
        codes, cells = factorize(table.raw(column))
        blank |= np.array([*map(is_empty if column in names else is_blank, cells.tolist()), True])[codes]
    return table.only(~blank)
