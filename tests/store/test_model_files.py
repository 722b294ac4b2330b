"""Fetching a pretrained model, and the digest that names it."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from projects import environment

from pipeline.store.model_files import model_digest


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("model.safetensors", True),
        ("config.json", True),
        ("vocab.txt", True),
        ("README.md", False),
        ("training_args.bin", False),
    ],
)
def test_a_models_digest_follows_the_files_that_are_loaded(tmp_path, name, counts):
    for each in ("model.safetensors", name):
        (tmp_path / each).write_text("first")
    before = model_digest(tmp_path)
    (tmp_path / name).write_text("other")
    assert (model_digest(tmp_path) != before) == counts


FETCH = """
from pipeline.store.model_files import fetch_model, newest_commit
print(fetch_model("lab/net"), newest_commit("lab/net"), sep="\\n")
"""


class Mirror(BaseHTTPRequestHandler):
    """Of one model. It lists no tree, and its API names another commit than its files do."""

    commit = "c" * 40
    files = ("config.json", "model.safetensors", "pytorch_model.bin", "onnx/config.json", "run.py")

    def answer(self):
        name = self.path.rpartition("/")[2]
        siblings = [{"rfilename": file} for file in self.files]
        about = json.dumps({"id": "lab/net", "sha": "d" * 40, "siblings": siblings})
        body = about if self.path == "/api/models/lab/net" else name
        self.send_response(404 if "/tree/" in self.path else 200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Repo-Commit", self.commit)
        self.send_header("ETag", name.encode().hex())
        self.end_headers()
        return body.encode()

    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())


@pytest.mark.slow
def test_a_model_comes_from_a_mirror_and_is_then_found_without_a_network(tmp_path):
    def fetched(**settings):
        variables = environment() | {"HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        printed = subprocess.check_output([sys.executable, "-c", FETCH], env=variables | settings)
        folder, newest = printed.decode().splitlines()
        assert Path(folder).name == newest == Mirror.commit
        return Path(folder)

    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        folder = fetched(HF_ENDPOINT=address, HF_HUB_OFFLINE="0")
        server.shutdown()
    assert sorted(path.name for path in folder.iterdir()) == ["config.json", "model.safetensors"]
    assert fetched(HF_ENDPOINT=address, HF_HUB_OFFLINE="1") == folder
