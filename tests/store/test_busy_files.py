"""Windows raises `PermissionError` for a file that another process has open, or is replacing."""

from pathlib import Path

import pytest

from infogap.errors import StoreError
from infogap.store import files
from infogap.store.job import JobFolder


@pytest.fixture
def busy(monkeypatch):
    def busy(method, times, patience=10):
        real, refusals = getattr(Path, method), iter(range(times))

        def refusing(path, *arguments, **options):
            if (path.suffix == ".json" or method == "replace") and next(refusals, None) is not None:
                raise PermissionError(13, "Access is denied")
            return real(path, *arguments, **options)

        monkeypatch.setattr(Path, method, refusing)
        monkeypatch.setattr(files, "SECONDS_FOR_A_BUSY_FILE", patience)

    return busy


@pytest.mark.parametrize("method", ["replace", "read_bytes", "unlink"])
def test_a_file_that_is_busy_for_a_moment_is_waited_for(tmp_path, busy, method):
    busy(method, times=3)
    job = JobFolder(tmp_path)
    job.write_curves_so_far({"train": {"epoch": [1]}})
    assert job.curves_so_far() == {"train": {"epoch": [1]}}
    job.write_curves({}, {})
    assert not job.has_curves_so_far


def test_a_file_that_stays_busy_is_named_and_kept(tmp_path, busy):
    files.write_text(table := tmp_path / "results.csv", "old")
    busy("replace", times=10**6, patience=0.03)
    with pytest.raises(StoreError, match=r"results\.csv: Access is denied"):
        files.write_text(table, "new")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(table, "old")]
