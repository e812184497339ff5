"""`tierline demo`: the German Credit loans, trained, approved and served."""

from pathlib import Path

KEYS_FILE = "keys.json"


def database_url(folder: Path) -> str:
    return f"sqlite:///{folder / 'demo.db'}"
