"""A file on disk, uploaded bytes or a frame: its format, its fingerprint, and its lines of text."""

import gzip
import hashlib
import io
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Literal, cast

import polars as pl

from tierline.errors import BadTable
from tierline.files.documents import match_encoding
from tierline.tables.options import MAX_FILE_BYTES, MAX_LINE_LENGTH, MAX_ROWS, MAX_UPLOAD_BYTES

Origin = str | os.PathLike[str] | bytes | pl.DataFrame
Format = Literal["text", "workbook", "parquet", "frame"]
FRAME_NAME = "the frame"

_SIGNATURES: dict[bytes, Format] = {b"PK\x03\x04": "workbook", b"\xd0\xcf\x11\xe0": "workbook", b"PAR1": "parquet"}
_BLOCK = 4 * MAX_LINE_LENGTH


class Source:
    """Opens a file or an upload. Its format comes from its content, so a misleading extension does no harm."""

    def __init__(self, origin: Origin, name: str | None = None) -> None:
        self.n_lines = 0
        """Or a sheet's or Parquet file's rows. It is known once reading has begun."""
        self.frame = origin if isinstance(origin, pl.DataFrame) else None
        if isinstance(origin, pl.DataFrame):
            name, origin = name or FRAME_NAME, b""
        self.origin = origin if isinstance(origin, bytes) else Path(origin)
        self.name = name or ("the upload" if isinstance(origin, bytes) else os.fspath(origin))
        self.max_bytes = MAX_UPLOAD_BYTES if isinstance(origin, bytes) else MAX_FILE_BYTES
        if isinstance(self.origin, Path) and self.origin.exists() and not self.origin.is_file():
            raise self.error("it is a folder or a pipe", "Give the path of a file")
        with self._stored() as file:
            start = file.read(4)
            self.check_size(file.seek(0, os.SEEK_END), self.max_bytes)
        self._zipped = start.startswith(b"\x1f\x8b")
        self.format: Format = _SIGNATURES.get(start, "text") if self.frame is None else "frame"

    def error(self, cause: str, remedy: str) -> BadTable:
        return BadTable(f"Cannot read {self.name}: {cause}. {remedy}.")

    def check_size(self, size: int, limit: int, unit: str = "bytes (unzipped)") -> None:
        if size > limit:
            raise self.error(f"it is over the limit of {limit:,} {unit}", "Split it, or leave out what is not needed")

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the bytes as stored, which is what `sha256sum` prints. A frame's is that of its rows as JSON."""
        if self.frame is not None:
            digest = hashlib.sha256()
            for rows in self.frame.select(pl.exclude(pl.Binary, pl.Object)).iter_slices():
                digest.update(rows.write_ndjson().encode())
            return digest.hexdigest()
        with self._stored() as file:
            return hashlib.file_digest(cast(io.BufferedReader, file), "sha256").hexdigest()

    def place(self, lines: pl.Series) -> tuple[int, int]:
        """How far a chunk reaches, and out of how many lines, for a progress bar."""
        reached = lines[-1] if len(lines) else 0
        return reached, max(reached, self.n_lines)

    def content(self, limit: int) -> bytes:
        with self._stored() as file:
            self.check_size(file.seek(0, os.SEEK_END), limit)
            file.seek(0)
            return file.read()

    def lines(self, encoding: str | None) -> Iterator[str]:
        block = self._check_limits()
        if encoding is None and (match := match_encoding(block)):
            encoding = match.encoding
        remedy = "Save it as CSV in UTF-8, or set `encoding` in the recipe (--encoding)"
        if encoding is None:
            raise self.error("it is not a workbook, a Parquet file or text", remedy)
        with self._unzipped() as file, io.TextIOWrapper(file, encoding) as text:
            try:
                while line := text.readline(MAX_LINE_LENGTH + 1):
                    if len(line) > MAX_LINE_LENGTH:
                        self.check_size(len(line), MAX_LINE_LENGTH, "characters on a line")
                    # Exports that were joined into one file each bring a byte-order mark.
                    yield line.removeprefix("\ufeff")
            except UnicodeError:
                raise self.error(f"it is not {encoding.replace('_', '-')} text throughout", remedy) from None

    def _check_limits(self) -> bytes:
        """Go through the file before any work is done, and return its first block that is not ASCII.

        charset-normalizer takes bytes in memory, and a file may be larger. That block is where encodings differ.
        """
        found, size, self.n_lines = b"", 0, 0
        with self._unzipped() as file:
            while block := file.read(_BLOCK) + file.readline(_BLOCK):
                size += len(block)
                line_ends = block.count(b"\n") or block.count(b"\r")
                self.n_lines += line_ends
                self.check_size(size, self.max_bytes)
                self.check_size(self.n_lines, MAX_ROWS, "rows")
                self.check_size(0 if line_ends else len(block), _BLOCK, "bytes on a line")
                if not found and not block.isascii():
                    # In UTF-16, the byte at which a line is cut may be half of a character.
                    found = block.removesuffix(b"\n") if len(block) % 2 else block
        return found

    @contextmanager
    def _stored(self) -> Iterator[IO[bytes]]:
        try:
            with io.BytesIO(self.origin) if isinstance(self.origin, bytes) else self.origin.open("rb") as file:
                yield file
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise self.error("the gzip file is damaged or cut short", "Copy or export it again") from None
        except OSError as problem:
            raise self.error(str(problem.strerror or problem).lower(), "Check the path and its permissions") from None

    @contextmanager
    def _unzipped(self) -> Iterator[IO[bytes]]:
        with self._stored() as file:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if self._zipped else file
