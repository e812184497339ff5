"""A throwaway PostgreSQL cluster from the system's binaries, on a free loopback port."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg


def find_binaries():
    """The folder that has initdb, or None."""
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in installed), key=lambda path: float(path.parent.name), default=None)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    """A context manager. A `durable` cluster has PostgreSQL's own settings; one in a given `folder` is kept."""

    def __init__(self, folder=None, *, durable=False):
        self._binaries = find_binaries()
        self._kept = folder is not None
        self.folder = Path(folder or tempfile.mkdtemp(prefix="tierline-postgresql-")).resolve()
        self.port = free_port()
        self._settings = "" if durable else "-c fsync=off -c full_page_writes=off -c shared_buffers=32MB"
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None

    def __enter__(self):
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        password = self.folder / "password"
        if not (self.folder / "data").exists():
            password.write_text(secrets.token_hex(16))
            if self._user:
                shutil.chown(self.folder, self._user)
            options = ("--username=tierline", "--auth=password", "--encoding=UTF8", "--locale=C", "--no-sync")
            self._run("initdb", f"--pwfile={password}", *options)
        self._password = password.read_text()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop("fast" if self._kept else "immediate", check=False)
        if not self._kept:
            shutil.rmtree(self.folder)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= {self._settings}"
        self._run("pg_ctl", "start", "--wait", "--log", self.folder / "log", "--options", options)

    def stop(self, mode="immediate", check=True):
        """An immediate stop is a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode, check=check)

    def url(self, name="postgres"):
        return f"postgresql://tierline:{self._password}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self, template="template1", name=None):
        """Return its URL."""
        name = name or f"test_{secrets.token_hex(6)}"
        strategy = " STRATEGY FILE_COPY" if self._version >= 15 and self._settings else ""
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}{strategy}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE IF EXISTS {url.rpartition('/')[2]} WITH (FORCE)")

    @property
    def _version(self):
        return int((self.folder / "data" / "PG_VERSION").read_text())

    def _run(self, program, *arguments, check=True):
        command = [self._binaries / program, "--pgdata", self.folder / "data", *arguments]
        done = subprocess.run(command, user=self._user, cwd=self.folder, capture_output=True, text=True)
        if check and done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")
