import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Writes text as it is, and anything else as JSON."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return path

    return save
