"""Tell a model's format from its content, and translate it. Nothing is ever unpickled."""

import gzip
import hashlib
import os
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pydantic

from tierline.errors import TierlineError
from tierline.files.documents import describe
from tierline_training.importing.formats.boosters.libraries import LibraryFailure
from tierline_training.importing.translation.book import BookColumns
from tierline_training.importing.translation.scores import Translation
from tierline_training.importing.translation.signals import BadModel
from tierline_training.recipes.imported import ImportSettings

MAX_MODEL_BYTES = 200 * 2**20
# Pickle's protocols 2 to 5, and what joblib compresses one with.
_PICKLE = re.compile(rb"\x80[\x02-\x05]|x[\x01\x5e\x9c\xda]|BZh\d1AY|\xfd7zXZ|\x04\x22\x4d\x18")


@dataclass(frozen=True)
class ModelSource:
    """A model's file, or a fitted object."""

    name: str
    content: bytes = b""
    fitted: Any = None
    is_file: bool = False

    @classmethod
    def of(cls, model: Any) -> "ModelSource":
        if isinstance(model, str | os.PathLike):
            return cls(os.fspath(model), _read(Path(model)), is_file=True)
        if model is None:
            raise BadModel("The model is None. Give the path of its file, or the fitted object.")
        name, library = type(model).__name__, type(model).__module__.partition(".")[0]
        # These have no predict_proba, so they go the way of their files.
        if (library, name) == ("xgboost", "Booster"):
            return cls(name, bytes(model.save_raw("ubj")))
        if (library, name) == ("lightgbm", "Booster"):
            return cls(name, model.model_to_string().encode())
        if (library, name) == ("catboost", "CatBoost") and model.is_fitted():
            with tempfile.TemporaryDirectory() as folder:
                model.save_model(str(path := Path(folder) / "model"))
                return cls(name, path.read_bytes())
        return cls(name, fitted=model)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest() if self.fitted is None else ""

    @property
    def is_bundle(self) -> bool:
        return self.content.startswith(b"PK") and b"manifest.json" in self.content[:100]

    @contextmanager
    def refusing_damage(self) -> Iterator[None]:
        """A file can be wrong in more ways than are worth a message each."""
        remedy = "Check that it is whole, and export it again"
        if self.fitted is not None:
            remedy = "Check that the book has the columns and values that it was fitted on"
        try:
            yield
        except TierlineError:
            raise
        except pydantic.ValidationError as problem:
            cause = describe(problem)
        except (LibraryFailure, ValueError) as problem:
            cause = str(problem)[:300].rstrip(".")
        except RecursionError:
            cause = "it is nested too deeply"
        except KeyError as problem:
            cause = f"it has no {str(problem.args[0])[:100]}"
        except (IndexError, TypeError, AttributeError, ArithmeticError, StopIteration):
            cause = "its parts do not fit together"
        else:
            return
        raise BadModel(f"Cannot import {self.name}: {cause}. {remedy}.")


def _read(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise BadModel(f"Cannot import {path}: it is a folder or a pipe. Give the path of a file.")
        with path.open("rb") as file:
            is_zipped = file.peek(2).startswith(b"\x1f\x8b")
            fits = os.fstat(file.fileno()).st_size <= MAX_MODEL_BYTES
            content = (gzip.GzipFile(fileobj=file) if is_zipped else file).read(MAX_MODEL_BYTES + 1) if fits else None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise BadModel(f"Cannot import {path}: the gzip file is damaged or cut short. Copy it again.") from None
    except OSError as problem:
        raise BadModel(f"Cannot open {path}: {problem.strerror}. Check the path.") from None
    if content is None or len(content) > MAX_MODEL_BYTES:
        raise BadModel(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MiB. Check that it is the right file.")
    if _PICKLE.match(content) or path.suffix.lower() in (".pkl", ".pickle", ".joblib"):
        raise BadModel(
            f"{path} is a pickle, and opening one can run any code, so Tierline never does. If you trust it, load it "
            "in Python yourself and pass the object to tierline.import_model."
        )
    return content


def translate(source: ModelSource, book: BookColumns, settings: ImportSettings) -> Translation:
    """Each reader is imported only when it is needed, since each brings its library."""
    content, start = source.content, source.content[:200].lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n\0")
    if source.fitted is not None:
        from tierline_training.importing.formats.objects.reader import read_object

        return read_object(source.fitted, book, settings)
    if re.match(rb"<\0?[?!\w]", start):
        from tierline_training.importing.formats.pmml.models import read_pmml

        return read_pmml(content, book, settings.higher_is)
    if not re.match(rb"""\{|\[\s*["{\[\]]|CBM1|binf|booster\[|tree\s+version=""", start):
        from tierline_training.importing.formats.points.reader import read_points_table

        return read_points_table(content, source.name, book, settings.higher_is)
    from tierline_training.importing.formats.boosters import files

    if start.startswith(b"tree"):
        return files.read_lightgbm(content, book, settings)
    if start.startswith(b"CBM1") or b'"features_info"' in content:
        return files.read_catboost(content, book, settings)
    if start.startswith(b"{") and b"learner" in start:
        return files.read_xgboost(content, book, settings)
    raise BadModel(
        f"Cannot import {source.name}: it is not a whole model in a format that Tierline reads. A dump of trees and "
        "XGBoost's old binary format are not. Save it with the library's save_model, for XGBoost as .json or .ubj."
    )
