"""The bundle file: a zip of JSON, TOML and raw little-endian arrays. Opening one runs no code from it.

The same bundle always gives the same bytes, and their SHA-256 is its identity.
"""

import hashlib
import io
import os
import zipfile
import zlib
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from tierline.bundle.contents import MODEL_NAME_PATTERN, Bundle, ReasonCode
from tierline.bundle.evidence import Evidence
from tierline.bundle.known_answers import KnownAnswers
from tierline.bundle.profile import Profile
from tierline.bundle.upgrades import upgrade_schema
from tierline.engine import restore_compiled_model
from tierline.errors import BadBundle
from tierline.files.documents import Document, describe
from tierline.files.output import replacing
from tierline.inputs.schema import Name, Schema
from tierline.prediction.baseline import Baseline
from tierline.prediction.hazards import Hazards
from tierline.prediction.link import Link
from tierline.prediction.plan import Feature, Plan
from tierline.prediction.points import Scale
from tierline.prediction.predictor import Predictor

BUNDLE_FORMAT = 2
MAX_BUNDLE_BYTES = 256 * 2**20
MAX_UNZIPPED_BYTES = 1024 * 2**20
MAX_TEXT_BYTES = 32 * 2**20
MAX_MEMBERS = 1000

_MANIFEST = "manifest.json"
_DIRECTORY_ENTRY = b"PK\x01\x02"
# What zipfile raises for a damaged, encrypted or oddly compressed archive.
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, OSError)


class _Format(pydantic.BaseModel):
    format: pydantic.StrictInt


class _Array(Document):
    dtype: Literal["|b1", "|i1", "|u1", "<i2", "<u2", "<i4", "<u4", "<i8", "<f4", "<f8"]
    shape: Annotated[tuple[pydantic.NonNegativeInt, ...], pydantic.Field(max_length=4)]


class _Manifest(Document):
    format: int
    name: Annotated[str, pydantic.StringConstraints(pattern=MODEL_NAME_PATTERN)]
    learner: Name
    inputs: Schema
    plan: tuple[Feature, ...]
    form: str
    """The kind of compiled model."""
    settings: dict[str, Any]
    arrays: dict[str, _Array]
    link: Link
    hazards: Hazards | None = None
    scale: Scale
    reason_codes: tuple[ReasonCode, ...] = ()
    baseline: Baseline
    profile: Profile
    known_answers: KnownAnswers
    sha256: dict[str, str]
    """Of every other member."""


def pack_bundle(bundle: Bundle) -> bytes:
    predictor = bundle.predictor
    settings, native = predictor.compiled.parts()
    arrays = {name: array.astype(array.dtype.newbyteorder("<"), copy=False) for name, array in native.items()}
    members = {
        "policy.toml": bundle.policy.encode(),
        "recipe.toml": bundle.recipe.encode(),
        "evidence.json": bundle.evidence.model_dump_json().encode(),
        **{f"arrays/{name}": array.tobytes() for name, array in arrays.items()},
    }
    manifest = _Manifest(
        format=BUNDLE_FORMAT,
        name=bundle.name,
        learner=bundle.learner,
        inputs=bundle.schema,
        plan=predictor.plan.features,
        form=predictor.compiled.kind,
        settings=settings,
        arrays={
            name: _Array.model_validate({"dtype": array.dtype.str, "shape": array.shape})
            for name, array in arrays.items()
        },
        link=predictor.link,
        hazards=predictor.hazard_model and predictor.hazard_model.hazards,
        scale=bundle.scale,
        reason_codes=bundle.reason_codes,
        baseline=bundle.baseline,
        profile=bundle.profile,
        known_answers=KnownAnswers.record(bundle),
        sha256={name: hashlib.sha256(content).hexdigest() for name, content in members.items()},
    )
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in {_MANIFEST: manifest.model_dump_json().encode(), **members}.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=3)
    return packed.getvalue()


def write_bundle(bundle: Bundle, path: str | os.PathLike[str]) -> str:
    """Write the bundle, once it has been seen to load again, and return its SHA-256."""
    packed = pack_bundle(bundle)
    unpack_bundle(packed, "The new bundle")
    with replacing(path) as file:
        file.write(packed)
    return hashlib.sha256(packed).hexdigest()


def read_bundle(path: str | os.PathLike[str]) -> Bundle:
    try:
        with Path(path).open("rb") as file:
            packed = file.read(min(os.fstat(file.fileno()).st_size, MAX_BUNDLE_BYTES) + 1)
    except OSError as problem:
        raise BadBundle(f"Cannot open the bundle {path}: {problem.strerror}. Check the path.") from None
    return unpack_bundle(packed, f"The bundle {path}")


def unpack_bundle(packed: bytes, subject: str = "The bundle") -> Bundle:
    """Check a bundle's bytes in full, or raise `BadBundle`."""
    if len(packed) > MAX_BUNDLE_BYTES:
        raise BadBundle(f"{subject} is over the limit of {MAX_BUNDLE_BYTES >> 20} MiB. Train a smaller model.")
    try:
        members = _members(packed)
        found = _Format.model_validate_json(members[_MANIFEST]).format
        if found > BUNDLE_FORMAT:
            raise BadBundle(
                f"{subject} has format {found}, from a newer release; this one reads up to format "
                f"{BUNDLE_FORMAT}. Upgrade Tierline."
            )
        return _assemble(_Manifest.model_validate_json(members.pop(_MANIFEST)), members)
    except _ZIP_ERRORS:
        cause = "it is not a bundle, or was cut short or damaged"
    except pydantic.ValidationError as problem:
        cause = describe(problem)
    except KeyError as problem:
        cause = f"it has no {problem.args[0]}"
    except (ValueError, TypeError, OverflowError) as problem:
        cause = str(problem).rstrip(".")
    raise BadBundle(f"{subject} cannot be used: {cause}. Copy it again, or make a new one with `tierline train`.")


def _members(packed: bytes) -> dict[str, bytes]:
    # ZipFile builds an object for each entry of the directory before they can be counted.
    if packed.count(_DIRECTORY_ENTRY) > 2 * MAX_MEMBERS:
        raise ValueError(f"it has over the limit of {MAX_MEMBERS:,} members")
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        entries = archive.infolist()
        if len(entries) > MAX_MEMBERS or len({entry.filename for entry in entries}) != len(entries):
            raise ValueError("it has too many members, or one twice")
        if sum(entry.file_size for entry in entries) > MAX_UNZIPPED_BYTES:
            raise ValueError(f"unzipped, it is over the limit of {MAX_UNZIPPED_BYTES >> 20} MiB")
        members = {}
        for entry in entries:
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("it is compressed in a way that Tierline never writes")
            if entry.file_size > MAX_TEXT_BYTES and not entry.filename.startswith("arrays/"):
                raise ValueError(f"a text member is over the limit of {MAX_TEXT_BYTES >> 20} MiB")
            with archive.open(entry) as member:
                # Without a size, read() inflates all that is there before it applies the declared length.
                members[entry.filename] = member.read(entry.file_size + 1)
        return members


def _assemble(manifest: _Manifest, members: dict[str, bytes]) -> Bundle:
    if {name: hashlib.sha256(content).hexdigest() for name, content in members.items()} != manifest.sha256:
        raise ValueError("its members are not those that it was saved with")
    # Copied, because Numba compiles a second time for read-only arrays.
    arrays = {
        name: np.frombuffer(members.pop(f"arrays/{name}"), array.dtype).reshape(array.shape).copy()
        for name, array in manifest.arrays.items()
    }
    compiled = restore_compiled_model(manifest.form, manifest.settings, arrays)
    plan = Plan(upgrade_schema(manifest.inputs, manifest.format), manifest.plan)
    bundle = Bundle(
        name=manifest.name,
        learner=manifest.learner,
        predictor=Predictor(plan, compiled, manifest.link, manifest.hazards),
        baseline=manifest.baseline,
        profile=manifest.profile,
        policy=members["policy.toml"].decode(),
        recipe=members["recipe.toml"].decode(),
        scale=manifest.scale,
        reason_codes=manifest.reason_codes,
        evidence=Evidence.model_validate_json(members["evidence.json"]),
    )
    manifest.known_answers.check(bundle)
    return bundle
