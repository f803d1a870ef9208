"""How a command's threads wait for work."""

import os


def limit_spinning() -> None:
    """Must precede PyTorch's import. At OpenMP's default, a fit with several threads spins so long
    between kernels that it runs twenty times slower when another program wants a core.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "2000")
