"""Where rows came from, in place of hashes. Only reports ask, so no logger is sent these names."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from infogap.report.estimates import site_of
from infogap.store.results import Row


def short_names(paths: Iterable[PurePath]) -> dict[PurePath, str]:
    """Each path's last parts, as few as tell it from the others."""
    distinct = list(dict.fromkeys(paths))

    def name(path: PurePath) -> str:
        others = [other.parts for other in distinct if other != path]
        tails = (path.parts[-depth:] for depth in range(1, len(path.parts) + 1))
        own = (tail for tail in tails if all(it[-len(tail) :] != tail for it in others))
        return PurePath(*next(own, path.parts)).as_posix()

    return {path: name(path) for path in distinct}


def with_origins(rows: Sequence[Row], folders: Iterable[Path] = ()) -> list[Row]:
    """``folders`` are all that were merged, since one may have no row of its own."""
    homes = {it: it.resolve() for it in (*folders, *(row.job.path.parents[1] for row in rows))}
    names = short_names(homes.values())

    def folder_of(row: Row) -> str:
        return names[homes[row.job.path.parents[1]]]

    alike = [
        frozenset(it for it in row.settings.items() if it[0] not in ("lambda", "seed"))
        for row in rows
    ]
    named = {
        kind: _named(rows, alike, kind, folder_of)
        for kind in dict.fromkeys(kind for row in rows for kind in row.fingerprints)
    }

    def origins(row: Row) -> dict[str, str]:
        found = {k: named[k][it] for k, it in row.fingerprints.items() if it in named[k]}
        return found | ({"folder": folder_of(row)} if len(names) > 1 else {})

    return [replace(row, origins=origins(row)) for row in rows]


def _named(
    rows: Sequence[Row], alike: Sequence[Hashable], kind: str, folder_of: Callable[[Row], str]
) -> dict[Hashable, str]:
    """One kind of fingerprint, by files or else by folders, if those tell alike rows apart.

    Only its checksum tells the versions of one file in one folder apart.
    """
    values = [row.fingerprints.get(kind) for row in rows]
    cases = set(zip(alike, values, strict=True))
    if len(cases) == len(set(alike)):  # the settings do, so the fingerprint is never shown
        return {}
    first = {value: row for value, row in zip(values[::-1], rows[::-1], strict=True) if value}
    files = {value: path for value, row in first.items() if (path := _file(row, kind))}
    short = short_names(files.values())
    by_file = {value: short[path] for value, path in files.items()}
    by_folder = {value: f"as in {folder_of(row)}" for value, row in first.items()}
    for names in (by_file, by_folder):
        told = {(settings, names.get(value)) for settings, value in cases}
        if len(names) == len(first) and len(told) == len(cases):
            return names
    return {value: f"{name} version {value[-6:]}" for value, name in by_file.items()}


def _file(row: Row, kind: str) -> PurePath | None:
    if kind not in ("training_data", "test_data"):
        return None
    dataset = row.job.brief_config().get("resolved", {}).get("dataset", {})
    path = (kind == "test_data" and site_of(row)) or dataset.get("path")
    return PurePath(path) if isinstance(path, str) else None
