"""Ask a boosting library to open a model file, or to score rows with it, in a process of its own.

The libraries' native parsers trust their input, and a damaged file can crash them or fill the memory. This module
imports little, since that process imports it too.
"""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import orjson

_SECONDS, _IDLE_SECONDS = 600, 60
_MOST_MEMORY = 8 * 2**30

T = TypeVar("T")


class LibraryFailure(Exception):
    """The library refused the model, or crashed on it."""


def isolated(function: Callable[..., T], *arguments: Any) -> T:
    try:
        return _executor().submit(function, *arguments).result(_SECONDS)
    except Exception as problem:
        # The libraries' own errors share no base class. A crash breaks the executor, and a time-out leaves it busy.
        if type(problem).__name__ in ("TerminatedWorkerError", "BrokenProcessPool", "TimeoutError"):
            _executor().shutdown(kill_workers=True)
            _executor.cache_clear()
            raise LibraryFailure("its library crashed or hung on it") from None
        raise LibraryFailure(f"its library says: {first_line(problem)}") from None


def first_line(problem: Exception) -> str:
    line = (str(problem).strip().splitlines() or [type(problem).__name__])[0]
    # Native errors begin with a time and a place in the library's source.
    line = line.partition(": ")[2] if line.startswith(("[", "catboost/")) else line
    return "".join(char for char in line[:200] if char.isprintable()).rstrip(". ")


@cache
def _executor() -> Any:
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_confine)


def _confine() -> None:
    quiet = os.open(os.devnull, os.O_WRONLY)
    for stream in (1, 2):
        os.dup2(quiet, stream)
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_MEMORY, _MOST_MEMORY))


def _xgboost(content: bytes) -> Any:
    import xgboost

    return xgboost.Booster({"nthread": 1}, model_file=bytearray(content))


def dump_xgboost(content: bytes) -> bytes:
    return bytes(_xgboost(content).save_raw("json"))


def score_xgboost(content: bytes, frame: Any, rounds: int) -> Any:
    import xgboost

    rows = xgboost.DMatrix(frame, enable_categorical=True, nthread=1)
    return _xgboost(content).predict(rows, iteration_range=(0, rounds), validate_features=False)


def _lightgbm(content: bytes) -> Any:
    import lightgbm

    return lightgbm.Booster(model_str=content.decode().replace("\r\n", "\n"))


def dump_lightgbm(content: bytes) -> dict[str, Any]:
    return lightgbm_dump(_lightgbm(content))


def lightgbm_dump(booster: Any) -> dict[str, Any]:
    return booster.dump_model() | {"categorical": booster.params.get("categorical_feature")}


def score_lightgbm(content: bytes, frame: Any) -> Any:
    return _lightgbm(content).predict(frame, num_threads=1)


def _catboost(content: bytes) -> Any:
    import catboost

    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "model").write_bytes(content)
        return catboost.CatBoost().load_model(str(path), format="cbm" if content.startswith(b"CBM1") else "json")


def dump_catboost(content: bytes) -> dict[str, Any]:
    return catboost_dump(_catboost(content))


def catboost_dump(model: Any, pool: Any = None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder) / "model.json"), format="json", pool=pool)
        return orjson.loads(path.read_bytes())


def catboost_hashes(texts: Sequence[str]) -> dict[str, int]:
    """The library tells a category's hash only in the dump of a model, so a tiny one is fitted for the purpose."""
    import catboost

    rows = [[text, at % 2] for at, text in enumerate([*texts, *texts])]
    pool = catboost.Pool(rows, [row[1] for row in rows], cat_features=[0])
    settings = {"iterations": 1, "depth": 1, "thread_count": 1, "allow_writing_files": False, "logging_level": "Silent"}
    listed = catboost_dump(catboost.CatBoost(settings).fit(pool), pool)["features_info"]["cat_features_hash"]
    return {it["value"]: (it["hash"] + 2**31) % 2**32 - 2**31 for it in listed}


def score_catboost(content: bytes, frame: Any) -> Any:
    return _catboost(content).predict(frame, prediction_type="Probability", thread_count=1)
