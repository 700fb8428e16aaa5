"""The page and its requests. Any app or web page on the phone can reach loopback, so none is trusted."""

import hmac
import time
from collections.abc import Callable
from typing import Any, TypeVar, cast, get_args

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException

from bitfinch import BitfinchError
from bitfinch_demo.demo import Demo
from bitfinch_demo.sources.browser import Browser
from bitfinch_demo.sources.simulator import Simulator
from bitfinch_demo.teacher import Verdict
from bitfinch_demo.view import view

MOST_REQUEST_BYTES = 1 << 18
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
Kind = TypeVar("Kind")


def create_app(demo: Demo, token: str, port: int) -> Flask:
    app = Flask(__name__, static_folder="page", static_url_path="/page")
    hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
    actions: dict[str, Callable[[], object]] = {
        "teach": lambda: _teach(demo),
        "undo": demo.undo,
        "reset": demo.reset,
        "record": lambda: demo.record(_field("activity", str), _number("seconds"), time.time()),
        "finish": lambda: demo.finish_recording(time.time()),
        "discard": demo.discard_recording,
        "motion": lambda: _source(demo, Browser).receive(_field("samples", list), _number("sent"), time.time()),
        "simulate": lambda: _source(demo, Simulator).do(_field("activity", str)),
    }

    @app.before_request
    def admit() -> None:
        host = request.headers.get("Host")
        if host not in hosts or request.headers.get("Origin") not in (None, f"http://{host}"):
            abort(403, f"the demo answers only its own page, at 127.0.0.1:{port}")
        # A header, because a browser would send a cookie to every other port of this host too.
        given = request.headers.get("Authorization", "").encode()
        if request.endpoint not in ("page", "static") and not hmac.compare_digest(given, f"Bearer {token}".encode()):
            abort(401, "this address is out of date. Open the one that `bitfinch demo` printed last")

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/state")
    def state() -> Response:
        return jsonify(view(demo, time.time()))

    @app.get("/api/model")
    def model() -> Response:
        return Response(demo.teacher.learner.model.to_bytes(), mimetype="application/octet-stream")

    @app.post(f"/api/<any({','.join(actions)}):action>")
    def act(action: str) -> Response:
        actions[action]()
        return state()

    @app.errorhandler(BitfinchError)
    def refuse(error: BitfinchError) -> tuple[Response, int]:
        return jsonify(error=str(error)), 400

    @app.errorhandler(HTTPException)
    def fail(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    return app


def _teach(demo: Demo) -> None:
    verdict = _field("verdict", str)
    if verdict not in get_args(Verdict):
        raise BitfinchError(f'"verdict" must be one of: {", ".join(get_args(Verdict))}')
    activity = None if verdict == "is none" else _field("activity", str)
    demo.teach(_number("start"), _number("end"), cast(Verdict, verdict), activity)


def _source(demo: Demo, kind: type[Kind]) -> Kind:
    if not isinstance(demo.source, kind):
        raise BitfinchError(f"the source is not the {kind.__name__.lower()}")
    return demo.source


def _given(name: str) -> Any:
    body = request.get_json()
    return body.get(name) if isinstance(body, dict) else None


def _field(name: str, kind: type[Kind]) -> Kind:
    if not isinstance(value := _given(name), kind):
        raise BitfinchError(f'"{name}" must be a {"text" if kind is str else kind.__name__}')
    return value


def _number(name: str) -> float:
    if not isinstance(value := _given(name), int | float) or not abs(value) < 1e15:
        raise BitfinchError(f'"{name}" must be a number')
    return float(value)
