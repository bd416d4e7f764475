"""Runs the lacuna on PATH for the tests of other products' Python clients."""

import os
import subprocess
import tempfile
import uuid

import httpx
import pytest

# These are read when the clients are imported.
scratch = tempfile.TemporaryDirectory()
os.environ.update(MEM0_TELEMETRY="false", MEM0_DIR=scratch.name, LANGSMITH_TRACING="false", HF_HUB_OFFLINE="1")

OWNER_KEY = "a-key-for-tests-only"


@pytest.fixture(scope="session")
def url(tmp_path_factory):
    command = ["lacuna", "serve", "--data", tmp_path_factory.mktemp("store"), "--listen", "127.0.0.1:0"]
    command += ["--embedder", "none", "--enable-forgetting", "--enable-erasure", "--log-level", "error"]
    env = os.environ | {"LACUNA_OWNER_KEY": OWNER_KEY}
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[-1]
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def owner(url):
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {OWNER_KEY}"}, timeout=60) as client:
        yield client


@pytest.fixture
def key(owner):
    """A key with a new space of its own."""
    grant = {"spaces": [uuid.uuid4().hex], "ops": ["write", "forget", "erase"]}
    return owner.post("/v1/keys", json={"name": "app", "grants": [grant]}).json()["secret"]


@pytest.fixture
def assert_erased(owner, tmp_path):
    """Checks that a memory is a tombstone, and that a receipt which verifies names it."""

    def check(memory_id):
        memory = owner.get(f"/v1/memories/{memory_id}").json()
        assert (memory["status"], memory["text"]) == ("erased", None)
        receipt = owner.get(f"/v1/erasures/{memory['erasure']}/receipt").content
        assert memory_id.encode() in receipt
        (tmp_path / "receipt").write_bytes(receipt)
        verifier = owner.get("/v1/verifier-key").json()["key"]
        subprocess.run(["lacuna", "verify", tmp_path / "receipt", "--verifier-key", verifier], check=True)

    return check
