"""A generative model as a row, asked through a mock server on the loopback address."""

import base64
import io
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from projects import prepare_project, records, short_params, write_own_data, write_params
from report.made_up import report_without_figures, text_of

from pipeline.config.plan_files import Status, StudyPlan
from pipeline.config.settings import Settings
from pipeline.errors import UserError
from pipeline.runs.generating import read_replies
from pipeline.runs.measurements import RobustnessScores
from pipeline.runs.model_clients import LocalModel, Reply, Request, is_loopback
from pipeline.workflow import plan, stages

pytestmark = pytest.mark.slow
KEY = os.environ["OPENAI_API_KEY"]


def seen(picture, prompt):
    """The right reply to a question of `write_own_data`, from the picture alone."""
    pixels = np.asarray(picture.convert("L"))
    rows, columns = np.nonzero(pixels)
    if not len(rows):
        return "I see nothing."
    x, y = columns.min(), rows.min()
    answer = {
        "W": "Left" if x < 30 else "Right",
        "I": "Yes, it is." if pixels.max() > 150 else "No, it is not.",
        "它": "是" if y < 20 else "否",
    }[prompt[0]]
    box = [round(1000 * a / b) for a, b in zip((x, y, x + 20, y + 20), (80, 60) * 2, strict=True)]
    return f"{answer} {box}" if "[x1" in prompt else answer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        mock = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        image, text = body["messages"][0]["content"]
        png = base64.b64decode(image["image_url"]["url"].partition(",")[2])
        with mock.lock:
            mock.keys.add(self.headers["Authorization"])
            status = mock.status(len(mock.answered))
            if status == 200:
                mock.answered.append((png, text["text"]))
        message = {"content": seen(Image.open(io.BytesIO(png)), text["text"])}
        choice = {"message": message, "finish_reason": mock.finish(text["text"])}
        reply = {"choices": [choice]} if status == 200 else {"error": f"refused {KEY}"}
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    mock = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    mock.answered, mock.keys, mock.lock = [], set(), threading.Lock()
    mock.status, mock.finish = lambda _: 200, lambda _: "stop"
    mock.row = {"model": "mock", "endpoint": f"http://127.0.0.1:{mock.server_port}/v1"}
    threading.Thread(target=mock.serve_forever, daemon=True).start()
    yield mock
    mock.shutdown()
    mock.server_close()


def params_with(root, rows, table="plain.csv", **study):
    if not (root / "scans").exists():
        write_own_data(root)
    return short_params(
        profile="cpu",
        download=False,
        datasets={"mine": {"table": table, "images": "scans"}},
        studies={"asked": {"datasets": ["mine"], "rows": rows, **study}},
    )


def runs_of(project):
    return {run.row: run for run in StudyPlan.read(project.study_plan("asked")).runs}


def metrics_of(project, row):
    record = records(project.with_visibility(True))[runs_of(project)[row].id]
    return record.held_out_result("mine").metrics


def test_a_model_is_a_row_with_boxes_a_blind_control_claims_and_a_trial(tmp_path, server):
    rows = {"sighted": server.row, "blind": server.row | {"blind": True}}
    claims = {"It looks": {"row": "sighted", "against": "blind", "metric": "accuracy_read"}}
    trial = {"rows": ["sighted"], "corruptions": ["brightness"], "severities": [5]}
    params = params_with(tmp_path, rows, "boxes.csv", claims=claims, robustness=trial)
    server.finish = lambda prompt: "length" if prompt.startswith("Where") else "stop"
    project = prepare_project(tmp_path, params)
    assert len(StudyPlan.read(project.study_plan("asked")).runs) == 2 and not server.answered
    stages.train(project, "asked")
    stages.robustness(project)
    stages.measure(project)
    report_without_figures(project)
    assert len(set(server.answered)) == len(server.answered)
    assert metrics_of(project, "sighted")["iou"] == pytest.approx(100, abs=1)
    assert metrics_of(project, "blind")["iou"] == 0
    private, sighted = project.with_visibility(True), runs_of(project)["sighted"]
    trial = RobustnessScores.read(private.robustness(sighted.id))
    assert trial.at_severity(0, "accuracy") == 100 and trial.at("blank", "accuracy") == 0
    assert records(private)[sighted.id].facts["cut_off"] == trial.questions / 3
    cells = pd.read_csv(private.reports / "tables/asked.csv").set_index(["Column", "Row"])["Mean"]
    assert cells.sort_index()["Accuracy, as read"].to_dict() == {"sighted": 100, "blind": 0}
    assert "+100.0" in text_of(private, "README.md")


def test_a_failing_server_loses_no_reply_scores_nothing_and_is_asked_nothing_twice(
    tmp_path, server
):
    project = prepare_project(tmp_path, params_with(tmp_path, {"mock": server.row}))
    server.status = lambda answered: 200 if answered < 5 else 500
    stages.train(project, "asked")
    assert "replies so far are kept" in str(Status.read(project.trained("asked")).problems)
    [replies] = (project.store / "replies").glob("*.jsonl")
    assert len(read_replies(replies)) == 5 and not records(project.with_visibility(True))
    with replies.open("a") as file:
        file.write('{"format": 1, "key": "cut short by a ki')
    statuses = iter([429, 429, 429])
    server.status = lambda _: next(statuses, 200)
    stages.train(project, "asked")
    [record] = records(project.with_visibility(True)).values()
    asked = record.data["mine"].sizes["test"]
    assert len(set(server.answered)) == len(server.answered) == len(read_replies(replies)) == asked
    assert server.keys == {f"Bearer {KEY}"}
    assert not [x for x in tmp_path.rglob("*") if x.is_file() and KEY.encode() in x.read_bytes()]


def test_plan_counts_the_requests_and_try_asks_them(tmp_path, server, forks):
    write_params(tmp_path, params_with(tmp_path, {"mock": server.row}))
    planned = json.loads(forks.succeed(tmp_path, "plan --json").splitlines()[-1])
    assert not server.answered
    assert "as read: 100.00" in forks.succeed(tmp_path, "try asked:mock")
    assert len(server.answered) == planned["requests"]


def test_a_name_has_what_decides_the_replies_and_only_sampling_has_seeds(tmp_path):
    row = {"model": "mock", "endpoint": "http://localhost:1/v1"}
    changes = {
        "as_it_is": {},
        "prompt": {"generate": {"prompt": "Look. {question}"}},
        "tokens": {"generate": {"max_tokens": 7}},
        "other": {"model": "other"},
        "sampled": {"generate": {"temperature": 1}},
    }
    rows = {name: row | change for name, change in changes.items()}

    def planned(rows):
        write_params(tmp_path, params_with(tmp_path, rows, seeds=[0, 1, 2]))
        return [run.id for run in StudyPlan.read(plan.run(tmp_path).study_plan("asked")).runs]

    names = planned(rows)
    assert len(set(names)) == len(names) == 4 + 3
    moved = row | {"endpoint": "http://localhost:2/v1", "generate": {"at_once": 1}}
    assert planned({"moved": moved}) == names[:1]


@pytest.mark.parametrize(
    "address, local",
    [
        ("http://localhost:8000/v1", True),
        ("http://127.0.0.1:8000/v1", True),
        ("http://[::1]:8000/v1", True),
        ("http://localhost.example.invalid/v1", False),
        ("http://127.0.0.1.example.invalid/v1", False),
        ("http://192.0.2.1/v1", False),
    ],
)
def test_only_a_loopback_address_is_this_machine(address, local):
    assert is_loopback(address) == local


def test_a_private_dataset_is_planned_for_another_machine_only_if_the_row_allows_it(tmp_path):
    row = {"model": "mock", "endpoint": "https://models.example.invalid/v1"}
    write_params(tmp_path, params_with(tmp_path, {"mock": row}))
    with pytest.raises(UserError, match="mine is private"):
        plan.run(tmp_path)
    allowed = row | {"generate": {"send_private": True}}
    write_params(tmp_path, params_with(tmp_path, {"mock": allowed}))
    assert [*runs_of(plan.run(tmp_path))] == ["mock"]


def test_replies_of_the_first_format_open():
    replies = read_replies(Path(__file__).parents[1] / "released/1/replies.jsonl")
    assert replies == {"0123456789ab": Reply("0123456789ab", "Yes.", False)}


def write_tiny_model(folder):
    """SmolVLM's architecture and processor, with random weights."""
    import torch
    import transformers as hf
    from tokenizers import Tokenizer, models, pre_tokenizers

    words = ["<pad>", "<unk>", "<end>", "what", "where", "is", "it", *"abcdefghijklmnopqrstuvwxyz"]
    splitter = Tokenizer(models.WordLevel({x: n for n, x in enumerate(words)}, "<unk>"))
    splitter.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=splitter, pad_token="<pad>")
    side = {"longest_edge": 32}
    processor = hf.Idefics3Processor(
        hf.Idefics3ImageProcessor(size=side, max_image_size=side),
        tokenizer,
        image_seq_len=4,
        chat_template="<image>{{ messages[0].content[1].text }}",
    )
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1}
    small |= {"num_attention_heads": 2, "initializer_range": 1.0}
    config = hf.Idefics3Config(
        vision_config={**small, "image_size": 32, "patch_size": 8},
        text_config={**small, "model_type": "llama", "vocab_size": len(tokenizer)},
        image_token_id=processor.image_token_id,
        pad_token_id=0,
    )
    torch.manual_seed(0)
    hf.Idefics3ForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)


def test_a_batch_that_encodes_each_image_once_replies_as_single_requests_do(tmp_path):
    import torch

    write_tiny_model(tmp_path)
    settings = Settings(model=str(tmp_path), generate={"max_tokens": 6, "at_once": 3})
    local, encoded = LocalModel(settings, 0, torch.device("cpu")), []
    noise = np.random.default_rng(0).integers(0, 256, (2, 32, 32, 3), np.uint8)
    pictures, prompts = [*map(Image.fromarray, noise)], ("what", "where is it")
    requests = [Request("0", picture, prompt) for picture in pictures for prompt in prompts]
    expected = []
    for request in requests:
        inputs = local.processor(text=f"<image>{request.prompt}", images=request.image)
        inputs = inputs.convert_to_tensors("pt")
        tokens = local.model.generate(**inputs, max_new_tokens=6)[0, inputs.input_ids.shape[1] :]
        expected.append(local.processor.decode(tokens, skip_special_tokens=True).strip())
    local.model.model.vision_model.register_forward_hook(lambda *_: encoded.append(1))
    assert [reply.text for reply in local.ask(requests)] == expected
    assert len(set(expected)) == 4 and len(encoded) == 2


def test_questions_writes_the_corrupted_images_that_a_row_gets(tmp_path, server, forks):
    trial = {"rows": ["mock"], "corruptions": ["gaussian_noise"], "severities": [2]}
    params = params_with(tmp_path, {"mock": server.row}, robustness=trial)
    project = prepare_project(tmp_path, params)
    stages.train(project, "asked")
    stages.robustness(project)
    forks.succeed(
        tmp_path, "questions mine --corruption gaussian_noise --severity 2 --output q.csv"
    )
    forks.succeed(tmp_path, "questions mine --output clean.csv")
    noisy, clean = (
        {Image.open(x).convert("RGB").tobytes() for x in pd.read_csv(tmp_path / name)["image"]}
        for name in ("q.csv", "clean.csv")
    )
    sent = {Image.open(io.BytesIO(png)).tobytes() for png, _ in server.answered}
    assert len(noisy) == len(clean) and noisy <= sent - clean
