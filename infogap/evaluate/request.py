"""The command's options, checked before any file is read."""

from dataclasses import dataclass
from pathlib import Path

from infogap.domains import Domain, check_delta, check_positive, level_of
from infogap.errors import InputError


@dataclass(frozen=True)
class Request:
    files: list[Path]
    output: Path | None
    models: list[tuple[str, list[str]]]
    """Each one's kind (probabilities, logits or losses) and columns."""
    label: str | None
    positive: str | None
    classes: list[str] | None
    group: str | None
    by: str | None
    id: str | None
    delta: float
    tolerance: float
    loss_range: float | None
    encoding: str
    decimal: str | None
    header: str | None
    sheet: str | None

    def __post_init__(self) -> None:
        if not self.models:
            raise InputError("Name the predictions with --probabilities, --logits or --losses.")
        check_delta(self.delta)
        check_positive("--tolerance", self.tolerance)
        predicts = any(kind != "losses" for kind, _ in self.models)
        if predicts and self.label is None:
            raise InputError("Name the column of true classes with --label.")
        if not predicts and (self.positive is not None or self.classes):
            raise InputError("--positive and --classes are for --probabilities and --logits.")
        if self.loss_range is not None:
            Domain(0, ends="(]").check(**{"--loss-range": self.loss_range})
            if predicts:
                raise InputError("--loss-range is for --losses alone.")
        if self.id is not None and len(self.files) < 2:
            raise InputError("--id matches the rows of several files. For one file, see --group.")
        try:
            "".encode(self.encoding)
        except LookupError:
            raise InputError(f"--encoding: there is no encoding '{self.encoding}'.") from None

    @property
    def level(self) -> str:
        return level_of(self.delta)
