import os
import socket
import subprocess
import sys
import tempfile
from unittest.mock import Mock

import numpy as np
import pytest
from commands import idpad
from fastapi.testclient import TestClient
from pictures import encode, pixels
from serving.scenes import KNOWN, card, point

from idpad import Detector
from idpad.errors import IdpadError
from idpad.serving.api import create_api
from idpad.serving.model_store import POINTER, ModelStore, file_key
from idpad.storage.store import open_store

DARK = encode(np.full((64, 96, 3), (60, 0, 0), np.uint8), "PNG")
TOKEN = "a-long-enough-secret"


def test_the_detector_follows_the_pointer_and_outlasts_a_damaged_bundle(bucket, bundle_of):
    models = ModelStore(open_store(f"{bucket.url}/live"))
    with pytest.raises(IdpadError, match="No champion is published"):
        Detector(models.store.url)
    old = point(models, models.put(bundle_of()))
    detector = Detector(models.store.url, refresh_seconds=None)
    stricter = bundle_of(thresholds={"source": -50})
    new = point(models, models.put(stricter))
    models.store.write(
        file_key(stricter.contents, "design.json"), bundle_of(thresholds={"source": -999}).files["design.json"]
    )
    assert (detector.refresh(), detector.model, detector.score(DARK, cropped=True).score) == (False, old, 40)
    assert f"design.json of model {new} is damaged" in detector.problem
    models.put(stricter)
    assert (detector.refresh(), detector.problem, detector.score(DARK, cropped=True).score) == (True, None, -10)


def test_checksums_rewritten_to_match_are_caught_by_the_id(models, bundle_of):
    model = models.champion()
    bundle_of(thresholds={"source": -999}).write(
        lambda name, content: models.store.write(f"models/{model}/{name}", content)
    )
    with pytest.raises(IdpadError, match="is another model"):
        Detector(models.store.url)


def test_a_bundle_from_a_later_release_says_to_upgrade(models):
    models.store.write(f"models/{models.champion()}/bundle.json", b'{"format": 4}')
    with pytest.raises(IdpadError, match="Upgrade idpad"):
        Detector(models.store.url)


def test_scoring_loads_none_of_the_training_stack(models):
    program = "import sys, idpad, idpad.serving.api\n"
    program += f"idpad.Detector({models.store.url!r}).score({DARK!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {"onnxruntime"} == {"onnxruntime", "torch", "prefect", "dvc", "great_expectations", "pandas"} & set(loaded)


def test_the_host_program_keeps_its_settings(models, tmp_path):
    (tmp_path / "card.heic").write_bytes(encode(pixels(0), "HEIF"))
    program = f"""
import logging, os, sys, PIL.Image
PIL.Image.init()
def settings():
    return PIL.Image.MAX_IMAGE_PIXELS, list(PIL.Image.OPEN), list(logging.root.handlers), os.getenv("GOMP_SPINCOUNT")
before = settings()
import idpad
detector = idpad.Detector({models.store.url!r})
detector.score({DARK!r})
assert "pi_heif" not in sys.modules
detector.score("card.heic")
assert settings() == before and "pillow_heif" not in sys.modules
"""
    environment = {name: value for name, value in os.environ.items() if name != "GOMP_SPINCOUNT"}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)


def test_a_detector_made_before_a_fork_follows_the_champion(models, bundle_of):
    first, second = models.champion(), models.put(bundle_of(thresholds={"source": -50}))
    program = f"""
import json, os, signal, time, idpad
def point(model):
    with open({models.store.url + POINTER!r}, "w") as file:
        json.dump(dict(model=model, since="2027-01-01T00:00:00Z"), file)
detector = idpad.Detector({models.store.url!r}, refresh_seconds=0.05, threads=2)
if os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
signal.alarm(30)
point({second!r})
assert detector.score({DARK!r}).model == {second!r}
point({first!r})
for _ in range(400):
    time.sleep(0.05 * (detector.model != {first!r}))
assert detector.score({DARK!r}).model == {first!r}
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


@pytest.fixture
def client(models):
    api = create_api(Detector(models.store.url, None), TOKEN, 3 * 2**20)
    return TestClient(api, headers={"Authorization": f"Bearer {TOKEN}"})


def test_detect_health_and_metrics(client, models):
    answer = client.post("/detect", files={"image": DARK}, data={"cropped": "true"}).json()
    assert (answer["decision"], answer["score"], answer["model"]) == ("bona_fide", 40, models.champion())
    assert client.get("/health").json() == {"status": "ok", "model": models.champion()}
    assert (
        f'idpad_decisions_total{{decision="bona_fide",model="{models.champion()}"}} 1.0' in client.get("/metrics").text
    )


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        ({"files": {"image": DARK}, "headers": {"Authorization": "Bearer wrong"}}, 401),
        ({"files": {"image": b"not an image"}}, 422),
        ({"files": {"picture": DARK}}, 400),
        ({"files": {"image": DARK}, "data": {"cropped": "perhaps"}}, 400),
        ({"files": [("image", DARK)] * 31}, 400),
        ({"files": {"image": DARK, "back": DARK}}, 400),
        ({"files": {"image": DARK, "document_type": DARK}}, 400),
        ({"files": {"image": DARK}, "data": {"image": "more"}}, 400),
        ({"files": {"image": DARK}, "data": {"croped": "true"}}, 400),
        ({"files": {"image": DARK}, "params": {"croped": "true"}}, 400),
        ({"files": {"image": DARK}, "data": {"cropped": ["true", "false"]}}, 400),
        ({"files": {"image": DARK}, "data": {"cropped": "true"}, "params": {"cropped": "false"}}, 400),
        ({"content": DARK}, 415),
        ({"files": {"image": bytes(4 * 2**20)}}, 413),
        ({"content": b"junk", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400),
    ],
)
def test_bad_requests_are_refused_with_a_reason(client, request_, status):
    answer = client.post("/detect", **request_)
    assert (answer.status_code, bool(answer.json()["detail"])) == (status, True)


def test_two_peoples_cards_are_no_clip(client):
    frames = [("image", encode(card(KNOWN[0], person))) for person in (0, 1)]
    answer = client.post("/detect?cropped=true", files=frames).json()
    assert (answer["decision"], answer["problems"]) == ("no_response", ["several_cards"])


def test_running_out_of_memory_is_no_fault_of_the_image(client, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.ImageFile.load_prepare", Mock(side_effect=MemoryError))
    answer = client.post("/detect", files={"image": DARK})
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "2")


def test_an_upload_without_a_length_is_capped_too(client):
    start = b'--x\r\nContent-Disposition: form-data; name="image"; filename="a"\r\n\r\n'
    body = iter([start, *[bytes(2**20)] * 4])
    assert (
        client.post("/detect", content=body, headers={"Content-Type": "multipart/form-data; boundary=x"}).status_code
        == 413
    )


def test_a_large_upload_never_touches_the_disk(client, monkeypatch):
    monkeypatch.delattr(tempfile.SpooledTemporaryFile, "rollover")
    large = encode(pixels(0, (900, 900)), "BMP")
    assert len(large) > 2 * 2**20
    assert client.post("/detect", files={"image": large}).status_code == 200


def test_a_taken_port_is_bad_input(models):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        refused = idpad("serve", "--published", models.store.url, "--port", taken.getsockname()[1], "--json", status=2)
    assert "another --port" in refused.json["error"]


def test_any_address_but_loopback_needs_a_token(tmp_path):
    # The folder is empty, so nothing could be served even if the guard were gone.
    assert "IDPAD_TOKEN" in idpad("serve", "--published", tmp_path, "--host", "0.0.0.0", status=2).err
