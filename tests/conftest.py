import os
from unittest import mock

import pytest

# The tests run side by side, and threads that compete for a core spend their time spinning.
os.environ.setdefault("OMP_NUM_THREADS", "1")

pytest_plugins = ["pretend_gpu.plugin"]


@pytest.fixture(autouse=True)
def gpus_stay_visible():
    """Choosing the CPU hides the GPUs from the whole process, and so from later tests."""
    with mock.patch.dict(os.environ):
        yield
