"""Tells inputs from counters, identifiers and groups, by what a column's values do.

A column of repeated values may be a group, such as the patient, or a real category. The evidence is
Cohen's κ between the labels of two rows that share a value: 0 is chance, and 1 is full agreement.
The more the column looks like a list of codes, the lower the κ from which the run stops and asks:

    more than 30 texts                                                   0.2
    26 to 30 codes like A07, or 5 or more in runs or like P07            0.5
    5 to 25 other codes                                                  0.7
    10 to 30 words: with up to 20 rows each, or with more                0.7, 0.9
    8 or 9 words with up to 20 rows each                                 0.9
    5 or more whole numbers that behave like codes; the more, the lower  0.3 to 0.7

Below these the column is an input. From 0.2, a note names the setting that makes codes a group.
"""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd

from infogap.data import copies, limits
from infogap.data.advice import setting
from infogap.data.agreement import agreement
from infogap.data.classes import uncamelled
from infogap.data.source import Column, listing
from infogap.data.sources.tabular.doubts import Doubts
from infogap.data.sources.tabular.units import CLOCKS, PREFIXED

ENOUGH_ROWS = 20  # to tell an identifier, or a copy of the label, from chance
FEW_LEVELS, MANY_LEVELS = 5, 30  # those of an ordinary category lie between
DECIDES = 0.7  # the agreement from which a value as good as decides the label

_EMPTY, _CONSTANT = "they are empty", "they never vary"
_COUNTS = "they only count the rows or tell them apart"
_RARELY_REPEATS = "few of their values repeat (rows that share one stay on one side of every split)"

# A name is only heard where the values allow both readings. These match its words in lower case.
_IDENTIFIER = re.compile(
    r"\b(id|uu?id)$|^id\b|^(idno|(case|study|row)id|index|rownames|unnamed 0|index level \d)$"
)
_ROW_NUMBER = re.compile(r"\b(no|nr|num|number|row|obs\w*|case|record|sample|serial)$|^x?$")
_PERSON = re.compile(
    r"\b(patient|pat|subject|subj|participant|person|individual|user|customer|speaker|animal|mrn)"
    r" ?(id|code|no|nr|num|number)?$|^(name|who|[ps]id)$"
)
_CODE = re.compile(
    r"(?!\W|\d{1,3}\W)(\S+ )?\S*\d\S*|[A-Z]{2}"
)  # P07 or initials, but not <20 or 20-29
_CALENDAR = re.compile(r"\b(year|month|week|day|hour)s?\b")
_MEASURE = re.compile(
    r"rank|\b(age|dos(e|is|age)|\w*(cen|quan)tile|percent|pct|score|[wh]eight|length|price|amount"
    r"|temp(erature)?|[mk]g|[cmk]m|ml)\b"
)


class Roles:
    """Judges the ``inputs`` among the columns of ``numbers``, in which categories are positions.

    Those that are ``settled`` are kept. ``left_out`` has the others that are no inputs, and
    ``links`` the groupings of rows that they call for.
    """

    def __init__(
        self,
        numbers: np.ndarray,
        inputs: dict[int, Column],
        settled: Collection[int],
        y: np.ndarray,
        groups: np.ndarray | None,
        doubts: Doubts,
    ) -> None:
        self._numbers, self._inputs, self._y, self._groups = numbers, inputs, y, groups
        self._doubts = doubts
        self.links: list[np.ndarray] = []
        self.left_out: dict[int, str] = {}
        self._kept_codes: list[str] = []
        # Most columns are cleared at once: they have fractions, and go up and down within a class.
        top = numbers[:100]
        steps = np.diff(top[y[:100] == np.bincount(y[:100]).argmax()], axis=0)
        wavers = np.minimum((steps > 0).sum(0), (steps < 0).sum(0)) > len(steps) / 5
        is_measured = (top > np.floor(top)).any(0) & wavers
        for position, column in inputs.items():
            is_open = position not in settled and position not in doubts
            is_open &= column.is_date or not is_measured[position]
            if is_open and (reason := self._reason_to_leave_out(position, column)):
                self.left_out[position] = reason
            elif position not in doubts and len(names := column.categories or ()) > (
                most := limits.MAX_CATEGORIES
            ):
                cause = f"has {len(names):,} categories, such as {listing(names, 2)}"
                doubts.add(position, f"{cause}; the limit is {most:,}", "ignore", "group")
        doubts.raise_any()

    def notes(self) -> list[str]:
        found: dict[tuple[str, str], list[str]] = {}
        for position, reason in self.left_out.items():
            name, words = self._inputs[position].name, self._inputs[position].categories
            key = "categorical" if words and _amounts(words) is None else "numeric"
            key = "" if reason in (_EMPTY, _CONSTANT) else key
            if not (name.startswith("Unnamed: ") and reason == _EMPTY):
                found.setdefault((reason, key), []).append(name)
        return [
            f"Columns left out, as {reason}: {listing(names, 20)}."
            + f" {setting(f'dataset.{key}', names[:20])} keeps them." * bool(key)
            for (reason, key), names in found.items()
        ] + [
            f"The codes of '{name}' go with the label, and are taken for a real input. If they "
            f"name a group, such as a patient, set {setting('dataset.group', name)}."
            for name in self._kept_codes
        ]

    def _reason_to_leave_out(self, position: int, column: Column) -> str | None:
        values, y = self._numbers[:, position], self._y
        if (missing := np.isnan(values)).all():
            return _EMPTY
        if (values == values[0]).all():
            return _CONSTANT
        of_class = np.empty(y.max() + 1)
        of_class[y] = values
        if len(y) >= ENOUGH_ROWS and (of_class[y] == values).all() and len({*values}) == len({*y}):
            return "they repeat the label"
        name = " ".join(re.findall(r"[^\W_]+", uncamelled(column.name)))
        rows, name = np.flatnonzero(~missing), name.lower()
        fewest = 0 if _IDENTIFIER.search(name) else 3 if _PERSON.search(name) else FEW_LEVELS
        if len(pd.unique(values[rows])) < fewest:
            return None
        judge = self._judge_numbers if column.categories is None else self._judge_text
        return judge(position, column, self._originals(position, rows), name)

    @cached_property
    def _is_original(self) -> np.ndarray:
        """False for a row that equals an earlier one, identifier and all."""
        return copies.first_equal(self._numbers[:, list(self._inputs)]) == np.arange(len(self._y))

    def _originals(self, position: int, rows: np.ndarray) -> np.ndarray:
        """Copies are kept together anyway. With nothing else that varies, rows are no copies."""
        values = self._numbers[rows, position]
        if len(pd.unique(values)) == len(values):
            return rows
        originals = rows[self._is_original[rows]]
        others = [it for it in self._inputs if it != position][:100]
        is_rich = any(
            2 * len(pd.unique(self._numbers[originals, it])) > len(originals) for it in others
        )
        return originals if is_rich else rows

    def _judge_numbers(
        self, position: int, column: Column, rows: np.ndarray, name: str
    ) -> str | None:
        values, y = self._numbers[rows, position], self._y[rows]
        levels, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
        is_time = column.is_date or column.unit in CLOCKS or _are_times(levels)
        is_whole = not (column.is_date or column.unit in CLOCKS or (levels % 1).any())
        is_bare = is_whole and not column.unit
        is_unique, in_order = len(levels) == len(values), _in_order(values) and _in_runs(codes)
        is_dense, is_measure = is_bare and not is_time and _is_dense(values), _MEASURE.search(name)
        is_named = _IDENTIFIER.search(name) or (_PERSON.search(name) and len(levels) >= 10)
        if is_bare and (is_unique or is_dense) and is_named:
            return self._counter(position)
        if is_whole and not is_unique and not is_dense:  # the A of the code 417A reads as a unit
            if is_named and self._is_linked_code(position, sizes):
                return _RARELY_REPEATS
            decides = self._are_codes(rows, levels, codes, sizes, name)
            if decides or is_named:
                self._ask(position, len(levels), len(rows), decides, "numeric")
                return None
        if len(rows) < ENOUGH_ROWS or not (is_dense or in_order or is_time):
            return None
        rank = (np.cumsum(sizes) - sizes)[codes]
        follows = agreement(y, rank // 4)  # near 1 if the classes come one after the other
        may_be_years = levels[-1] <= 150 or 1_500 < levels[0] < levels[-1] < 2_100  # or ages
        starts_count = levels[0] % 100 <= 1 or levels[0] >= 10_000
        if is_dense and (starts_count or (in_order and not may_be_years)):
            is_related = agreement(y, 5 * rank // len(rank)) > 0 or follows > 0.5
            if is_measure or (not in_order and self._has_ranks):
                is_doubtful = in_order and follows > 0.9
            elif (in_order and (follows > 0.9 or _ROW_NUMBER.search(name))) or not is_related:
                return self._counter(position)
            else:
                is_doubtful = True
        elif is_time and not in_order:
            is_sorted = agreement(y, np.arange(len(y)) // 4) > 0.5
            is_doubtful = follows > (0.5 if is_sorted else 0.9 if (levels % 1).any() else 1)
        else:
            is_doubtful = follows > 0.5 and not is_measure
        if is_doubtful:
            cause = "goes with the label. Is it a counter or a time stamp, which gives the class "
            cause += "away where samples were recorded class by class, or a real input?"
            self._doubts.add(position, cause, "ignore", "numeric")
        return None

    def _are_codes(
        self, rows: np.ndarray, levels: np.ndarray, codes: np.ndarray, sizes: np.ndarray, name: str
    ) -> bool:
        """A measurement's neighbouring values say much the same of the label. Codes do not."""
        if not (same := self._agreement(rows, codes)):
            return False
        beyond_neighbours = same - max(self._agreement(rows, codes, offset=1), 0)
        in_runs, is_even = _in_runs(codes), sizes.var() <= min(sizes.mean(), len(sizes)) / 4
        if len(levels) > MANY_LEVELS and beyond_neighbours > (0.3 if in_runs or is_even else 0.6):
            return True
        is_quantity = _MEASURE.search(name) or _CALENDAR.search(name)
        enough = 0.5 if len(levels) > 25 else DECIDES
        if same < enough or is_quantity or 3 * len(levels) > len(rows):
            return False
        counts = pd.DataFrame({"code": codes, "y": self._y[rows]}).value_counts()
        usual = counts.reset_index().groupby("code").y.first().to_numpy()
        if beyond_neighbours > 0.3 and np.count_nonzero(np.diff(usual)) > len({*usual}):
            return len(levels) >= 10 or bool(sizes.mean() <= 100)
        # Codes that were handed out class by class show only in how they are spread.
        if _PERSON.search(name):
            return True
        are_consecutive = np.median(np.diff(levels)) == 1
        if are_consecutive and levels[0] > 100 and levels[0] % 100 <= 1:
            return True
        return bool((are_consecutive or levels[0] > 1_000) and (in_runs or is_even))

    @cached_property
    def _has_ranks(self) -> bool:
        columns = (self._numbers[:, at] for at, it in self._inputs.items() if not it.categories)
        return sum(_is_dense(it) and not _in_order(it) for it in columns) > 1

    def _judge_text(self, position: int, column: Column, rows: np.ndarray, name: str) -> str | None:
        names, codes = column.categories or (), self._numbers[rows, position].astype(np.int64)
        sizes, is_named = np.bincount(codes), bool(_IDENTIFIER.search(name))
        is_unique = len(names) == len(rows) and (is_named or len(rows) >= ENOUGH_ROWS)
        may_be_amounts = (is_unique or _is_sparse(sizes)) and not (is_named or _PERSON.search(name))
        if may_be_amounts and (amounts := _amounts(names)) is not None and not _is_dense(amounts):
            fifths = (5 * amounts.argsort().argsort() // len(names))[codes]
            if agreement(self._y[rows], fifths) > 0:
                cause = f"goes with the label. Is '{names[0]}' a code, or an amount?"
                self._doubts.add(position, cause, "ignore", "numeric")
                return None
        if is_unique:
            return self._counter(position)
        if self._is_linked_code(position, sizes):
            return _RARELY_REPEATS
        are_numbered = all(map(_CODE.fullmatch, names))
        if len(names) > MANY_LEVELS or _PERSON.search(name):
            enough = 0.2
        elif are_numbered:
            are_people = re.match(r"(?i)(p|pt|pat\w*?|subj?\w*?|id)[\W_]?\d", names[0])
            enough = 0.5 if _in_runs(codes) or are_people or len(names) > 25 else DECIDES
        elif sizes.mean() <= ENOUGH_ROWS and not _CALENDAR.search(name):
            enough = DECIDES if len(names) >= 10 else 0.9 if len(names) >= 8 else 1
        else:
            enough = 0.9 if len(names) >= 10 else 1
        decides = (same := self._agreement(rows, codes)) > enough
        if decides or is_named or _is_sparse(sizes) or (are_numbered and _PERSON.search(name)):
            self._ask(position, len(names), len(rows), decides, "categorical")
        elif are_numbered and same > 0.2 and self._groups is None:
            self._kept_codes.append(column.name)
        return None

    def _agreement(self, rows: np.ndarray, codes: np.ndarray, offset: int = 0) -> float:
        if self._groups is not None:  # what agrees within a group cannot leak
            pairs = self._groups[rows] * (codes.max() + 1) + codes
            first = np.unique(pairs, return_index=True)[1]
            rows, codes = rows[first], codes[first]
        return agreement(self._y[rows], codes, offset)

    def _counter(self, position: int) -> str:
        self._link(position)
        return _COUNTS

    def _is_linked_code(self, position: int, sizes: np.ndarray) -> bool:
        """Values that seldom repeat are of no use as categories, and safe as groups."""
        is_rare = sizes[sizes > 10].sum() < sizes.sum() / 10
        return _is_sparse(sizes) and is_rare and self._link(position)

    def _link(self, position: int) -> bool:
        """Keep rows with one value together, unless that would chain too many of them."""
        codes, own = pd.factorize(self._numbers[:, position])[0], np.arange(len(self._y))
        # A value as frequent as "unknown" names nobody.
        shared = (codes >= 0) & (np.bincount(codes + 1)[codes + 1] <= max(10, len(own) / 20))
        links = np.where(shared, codes + len(own), own)
        if len(pd.unique(links)) == len(own):
            return True
        if fits := np.bincount(copies.joined(*self.links, links)).max() <= max(10, len(own) / 5):
            self.links.append(links)
        return bool(fits)

    def _ask(self, position: int, levels: int, rows: int, decides: bool, key: str) -> None:
        cause = f"has {levels:,} values in {rows:,} rows"
        cause += ", and rows with one value tend to have one label" * decides
        cause += ". Is it a group, such as a patient, whose rows must not be split, or a real input"
        # Ignoring a group would leave its rows on both sides.
        may_ignore = not decides or self._groups is not None
        self._doubts.add(position, cause + "?", "group", key, *["ignore"] * may_ignore)


def _amounts(names: Collection[str]) -> np.ndarray | None:
    """The numbers of texts such as Rp 120, if all have the same letters before a whole number."""
    found = [PREFIXED.fullmatch(name) for name in names]
    if len({it and it[1] for it in found}) > 1 or not all(it and it[2].isdecimal() for it in found):
        return None
    return np.array([float(it[2]) for it in found if it])


def _are_times(levels: np.ndarray) -> bool:
    """Dates such as 20240131, or the seconds or milliseconds since 1970."""
    is_day = (levels // 1e4 >= 1900) & (levels // 1e4 < 2100) & (levels % 1e4 < 1232)
    is_day &= (levels % 100 >= 1) & (levels % 100 <= 31)
    return bool(is_day.all()) or any(
        levels[0] / it > 1.1e9
        and levels[-1] / it < 2e9
        and levels[-1] - levels[0] > 2 * len(levels)
        for it in (1, 1e3)
    )


def _is_dense(values: np.ndarray) -> bool:
    """Whether it counts. A measurement would repeat half as often as it hits a neighbour."""
    steps = np.diff(np.sort(values))
    stride = steps[steps >= 1].min(initial=np.inf)
    return bool((steps == stride).sum() - 20 * (steps == 0).sum() >= ENOUGH_ROWS - 1)


def _in_order(values: np.ndarray) -> bool:
    up, down = (np.diff(values) > 0).sum(), (np.diff(values) < 0).sum()
    return bool(max(up, down) > 0.9 * (up + down))


def _in_runs(codes: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(codes)) < 1.1 * (codes.max() + 1))


def _is_sparse(sizes: np.ndarray) -> bool:
    return bool(len(sizes) > max(MANY_LEVELS, sizes.sum() / 2))
