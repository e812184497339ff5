"""A worker's copy of the active keys, which lets a request be checked without the database."""

import asyncio
import threading
import time

from sqlalchemy import select

from app.database.connection import Database
from app.errors import TooManyAttempts, Unauthenticated
from app.freshness import Freshness
from app.keys.issuing import digest, is_active
from app.keys.roles import Actor, Role
from app.keys.tables import keys
from app.settings import Settings

_WINDOW_SECONDS = 60
_MOST_ADDRESSES = 10_000


class KeyRequired(Unauthenticated):
    pass


class KeyNotValid(Unauthenticated):
    pass


class Keyring:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database = database
        self._max_failures = settings.max_failed_attempts
        self._freshness = Freshness(settings.stale_after_seconds)
        self._refreshing = threading.Lock()
        self._actors: dict[str, Actor] = {}
        self._failures: dict[str, int] = {}
        self._window_ends = 0.0
        self._rereading: asyncio.Future[None] | None = None

    def refresh(self) -> None:
        with self._refreshing:
            started = time.monotonic()
            with self._database.read() as connection:
                rows = connection.execute(select(keys).where(is_active())).all()
            self._actors = {row.digest: Actor(row.holder, Role(row.role), row.id, tuple(row.issuers)) for row in rows}
            self._freshness.read_at = started

    async def authenticate(self, key: str, address: str) -> Actor:
        """Failures are limited for each address. A valid key always passes, so nobody can lock its holder out."""
        if not key:
            raise KeyRequired("Send a key in the header `Authorization: Bearer KEY`. `tierline keys create` makes one.")
        self._freshness.check()
        hashed = digest(key)
        if actor := self._actors.get(hashed):
            return actor
        if self._count_failure(address) > self._max_failures:
            raise TooManyAttempts(
                f"Over {self._max_failures} keys that are not valid came from this address within a minute. "
                "Check the key: a valid one is still accepted."
            )
        await self._reread()
        if actor := self._actors.get(hashed):
            self._failures[address] = self._failures.get(address, 1) - 1
            return actor
        raise KeyNotValid("The key is not valid: it is mistyped, revoked or replaced. Ask an admin for a new one.")

    def by_id(self, key_id: str) -> Actor | None:
        """The actor for a session that began with this key, while the key is active."""
        self._freshness.check()
        return next((actor for actor in self._actors.values() if actor.key_id == key_id), None)

    async def _reread(self) -> None:
        """The key may be a moment old. Callers share reads, so that guessing cannot load the database."""
        asked_at = time.monotonic()
        while self._freshness.read_at < asked_at:
            if self._rereading is None or self._rereading.done():
                self._rereading = asyncio.ensure_future(asyncio.to_thread(self.refresh))
            await asyncio.shield(self._rereading)

    def _count_failure(self, address: str) -> int:
        if time.monotonic() > self._window_ends or len(self._failures) > _MOST_ADDRESSES:
            self._failures, self._window_ends = {}, time.monotonic() + _WINDOW_SECONDS
        self._failures[address] = self._failures.get(address, 0) + 1
        return self._failures[address]
