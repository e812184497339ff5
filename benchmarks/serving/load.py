"""Put a bounded load on a server on loopback, with wrk."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import numpy as np


@dataclass(frozen=True)
class Load:
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float
    failed: int


@dataclass(frozen=True)
class Endpoint:
    """A running server, and how it spells an applicant and an answer."""

    url: str
    body: Callable[[dict[str, Any]], Any]
    probabilities: Callable[[Any], Sequence[float]]
    key: str = "none"

    def ask(self, applicants: Sequence[dict[str, Any]]) -> np.ndarray:
        with httpx.Client(headers={"Authorization": f"Bearer {self.key}"}, timeout=60, trust_env=False) as client:
            replies = [client.post(self.url, json=self.body(applicant)) for applicant in applicants]
        return np.array([self.probabilities(reply.raise_for_status().json()) for reply in replies])

    def load(self, applicants: Sequence[dict[str, Any]], connections: int, seconds: int) -> Load:
        with tempfile.NamedTemporaryFile("w") as bodies:
            bodies.writelines(json.dumps(self.body(applicant)) + "\n" for applicant in applicants)
            bodies.flush()
            command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s"]
            command += ["-s", str(Path(__file__).with_name("requests.lua")), "-H", f"Authorization: Bearer {self.key}"]
            run = subprocess.run([*command, self.url, "--", bodies.name], capture_output=True, text=True, check=True)
        return Load(**json.loads(run.stdout.splitlines()[-1]))
