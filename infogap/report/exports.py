"""The tables that a report writes beside its page. No file of the user's is replaced."""

from collections.abc import Sequence
from pathlib import Path

from infogap.store.ledger import Ledger
from infogap.store.results import Row, joint_table


def write_tables(
    destination: Path, folders: Sequence[Path], rows: Sequence[Row], latex: str | None
) -> dict[str, Path]:
    """Returns the files by suffix. A sweep's own results.csv is left to the sweep."""
    contents = {}
    if latex:
        contents["best_models.tex"] = latex.encode(errors="backslashreplace")
    if {folder.resolve() for folder in folders} != {destination.resolve()}:
        is_a_sweeps = (destination / "infogap.json").exists()
        contents["joint_results.csv" if is_a_sweeps else "results.csv"] = joint_table(rows)
    ledger = Ledger(destination / ".report.json", list)
    files = {}
    for path, content in ((destination / name, it) for name, it in contents.items()):
        free = ledger.free_stem(path.with_suffix(""), [path.suffix]).with_suffix(path.suffix)
        files[free] = content
    ledger.remove({*destination.glob("*.tex"), *destination.glob("*.csv")} - set(files))
    ledger.write(files)
    return {path.suffix: path for path in files}
