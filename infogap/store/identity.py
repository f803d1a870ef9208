"""Names that follow from content, so that equal work is done once and other work never collides."""

import hashlib
import json
import re
from typing import Any


def identity(prefix: str, content: Any) -> str:
    """A file name for JSON-able content. The prefix keeps spreadsheets from reading a number."""
    digest = hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
    return f"{re.sub('[^a-z0-9_]', '_', prefix.lower())[:32]}-{digest[:12]}"
