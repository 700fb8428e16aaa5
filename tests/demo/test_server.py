import numpy as np
import pytest

from bitfinch.model.model import from_bytes
from tests.support import need_module

OWN = {"Host": "127.0.0.1:8765", "Authorization": "Bearer secret"}


@pytest.fixture
def client(demo):
    need_module("flask")
    from bitfinch_demo.server import create_app

    return create_app(demo, "secret", 8765).test_client()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:8765", "Origin": "http://localhost:8765"}, 200),
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer secré"}, 401),
        ({"Host": "rebound.example:8765"}, 403),
        ({"Host": "rebound.example:8765", "Origin": "http://rebound.example:8765"}, 403),
        ({"Origin": "http://127.0.0.1:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_only_its_own_page_with_the_token_is_served(client, demo, perform, headers, status):
    perform("walking", 0, 8)
    demo.teach(0, 8, "is", "walking")
    replies = [client.get(f"/api/{path}", headers=OWN | headers) for path in ("state", "model")]
    replies.append(client.post("/api/reset", headers=OWN | headers))
    assert [reply.status_code for reply in replies] == [status] * 3
    assert (len(demo.teacher.learner) == 0) == (status == 200)


def test_the_page_needs_no_token_and_may_load_nothing_from_elsewhere(client):
    with client.get("/", headers={"Host": OWN["Host"]}) as reply:
        assert reply.status_code == 200
        assert "default-src 'self'" in reply.headers["Content-Security-Policy"]


@pytest.mark.parametrize(
    ("action", "body", "words"),
    [
        ("teach", [], '"verdict" must be'),
        ("teach", {"verdict": "maybe"}, "must be one of"),
        ("teach", {"verdict": "is", "activity": 3}, '"activity" must be'),
        ("teach", {"verdict": "is", "activity": "a", "start": float("nan"), "end": 8}, '"start" must be a number'),
        ("teach", {"verdict": "is", "activity": "a", "start": 50, "end": 60}, "no motion was heard"),
        ("teach", {"verdict": "is not", "activity": "flying", "start": 0, "end": 8}, "not one of the model's"),
        ("record", {"activity": "a", "seconds": 10**400}, "must be a number"),
        ("record", {"activity": "a", "seconds": 3}, "10 to 300 seconds"),
        ("motion", {"samples": [], "sent": 1}, "a time and 6 numbers"),
        ("motion", {"samples": [[0, 1, 2, 3, 4, 5, None]], "sent": 1}, "a time and 6 numbers"),
        ("motion", {"samples": [[0, 1], {}], "sent": 1}, "a time and 6 numbers"),
        ("motion", {"samples": [[1] * 7, [1] * 7], "sent": 1}, "must increase"),
        ("simulate", {"activity": "walking"}, "not the simulator"),
        ("undo", {}, "nothing to undo"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(client, demo, perform, action, body, words):
    perform("walking", 0, 8)
    reply = client.post(f"/api/{action}", json=body, headers=OWN)
    assert reply.status_code == 400
    assert words in reply.json["error"]
    assert (len(demo.teacher.learner), demo.teacher.lessons, demo.recording) == (0, [], None)


def test_the_download_is_the_model_that_has_learned(client, demo, perform):
    moment = perform("cycling", 0, 20)
    demo.teach(0, 20, "is", "cycling")
    model = from_bytes(client.get("/api/model", headers=OWN).data)
    assert model.predict(np.array([moment.window])).tolist() == ["cycling"]
