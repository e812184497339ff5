"""Make the demo's folder: a book, a recipe, a bundle, and a database of its own in which the model is live."""

import json
import shutil
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from tempfile import mkdtemp

from app.features import FEATURES
from app.keys.issuing import create_key
from app.keys.roles import Actor, Role, database_operator
from app.registry.registration import register
from app.registry.release import promote
from app.registry.review import approve
from app.service import Service
from app.settings import Settings
from cli.demo import KEYS_FILE, database_url
from cli.demo.german import german_book
from tierline.bundle.archive import write_bundle
from tierline.errors import TierlineError
from tierline.progress import Progress
from training.recipes.document import read_recipe
from training.train import train

_REASON = "Demo data"


def create_demo(folder: Path, progress: Progress) -> None:
    """The folder appears whole or not at all, and only its owner can open it, since it holds the keys."""
    try:
        partial = Path(mkdtemp(prefix=f"{folder.name}.", dir=folder.parent))
        try:
            _fill(partial, progress)
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
    except OSError as problem:
        raise TierlineError(
            f"Cannot make the demo's folder {folder}: {problem.strerror}. Name a new one with --folder."
        ) from None


def _fill(folder: Path, progress: Progress) -> None:
    german_book().write_csv(folder / "german.csv")
    for name in ("recipe.toml", "policy.toml"):
        (folder / name).write_bytes(files(__package__).joinpath(name).read_bytes())
    bundle = folder / "german-demo.tierline"
    write_bundle(train(read_recipe(folder / "recipe.toml"), progress).bundle, bundle)

    progress("Taking the model live")
    with closing(Service(Settings(database_url=database_url(folder)), FEATURES)) as service:
        keys = {role: create_key(service.database, database_operator(), f"demo-{role}", role) for role in Role}
        modeller, approver = (Actor(keys[role].holder, role, keys[role].id) for role in (Role.MODELLER, Role.APPROVER))
        policy = (folder / "policy.toml").read_text(encoding="utf-8")
        version = register(service, modeller, bundle.read_bytes(), policy, reason=_REASON)
        hashes = {"bundle_sha256": version.bundle_sha256, "policy_sha256": version.policy_sha256}
        approve(service, approver, version.model, version.version, _REASON, review_by=None, **hashes)
        promote(service, approver, version.model, version.version, _REASON, replaces=None)
    (folder / KEYS_FILE).write_text(json.dumps({role: key.key for role, key in keys.items()}))
