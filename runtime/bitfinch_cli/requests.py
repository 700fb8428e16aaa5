"""The JSON lines that `bitfinch learn` reads and writes. docs/learning.md gives the schema."""

import json
import math
from collections import Counter
from typing import Any

from bitfinch import BitfinchError, Feedback, Learner
from bitfinch.learning.feedback import on_row, plain_row

FORMS = """\
  {"row": ROW}                    predict
  {"row": ROW, "label": LABEL}    the right answer; add "new_class": true for a new one
  {"row": ROW, "wrong": LABEL}    only that this answer is wrong
  {"row": ROW, "none_of_these": true}
  {"relabel": ID, "label": LABEL}   {"forget": ID}   {"undo": true}   {"reset": true}
  {"list": true}   {"practice": SECONDS}"""
_FURTHER_KEYS = {
    "row": {"label", "wrong", "new_class", "none_of_these"},
    "relabel": {"label", "new_class"},
    **{action: set() for action in ("forget", "undo", "reset", "list", "practice")},
}
_ONLY_TRUE = ("undo", "reset", "list")


def answer(learner: Learner, line: bytes | None, number: int) -> dict[str, Any]:
    tag = {}
    try:
        request = _parse(line)
        tag = {"tag": request.pop("tag")} if "tag" in request else {}
        return {"ok": True} | _carry_out(learner, _action(request), request) | _standard(tag)
    except (BitfinchError, RecursionError) as error:
        return {"ok": False, "line": number, "error": str(error)} | _standard(tag)


def _parse(line: bytes | None) -> dict[str, Any]:
    if line is None:
        raise BitfinchError("the line is too long")
    try:
        request = json.loads(line, object_pairs_hook=_without_twins)
    except (ValueError, RecursionError) as error:
        raise BitfinchError(f"the line is not JSON: {getattr(error, 'msg', error)}") from None
    if not isinstance(request, dict):
        raise BitfinchError('the line must be a JSON object, such as {"row": [1, 2], "label": "a"}')
    return request


def _without_twins(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(result := dict(pairs)) < len(pairs):
        raise BitfinchError(f'the key "{Counter(key for key, _ in pairs).most_common(1)[0][0]}" is given twice')
    return result


def _action(request: dict[str, Any]) -> str:
    known = {"tag", *_FURTHER_KEYS, *_FURTHER_KEYS["row"]}
    for key in request.keys() - known:
        raise BitfinchError(f'there is no key "{key}"; the keys are {", ".join(sorted(known))}')
    actions = [key for key in request if key in _FURTHER_KEYS]
    if len(actions) != 1:
        raise BitfinchError(f"a line needs exactly one of: {', '.join(_FURTHER_KEYS)}")
    action = actions[0]
    for key in request.keys() - {action, *_FURTHER_KEYS[action]}:
        raise BitfinchError(f'"{key}" does not go with "{action}"')
    if action in _ONLY_TRUE and request[action] is not True:
        raise BitfinchError(f'"{action}" must be true')
    for key in ("new_class", "none_of_these"):
        if not isinstance(request.get(key, False), bool):
            raise BitfinchError(f'"{key}" must be true or false')
    return action


def _carry_out(learner: Learner, action: str, request: dict[str, Any]) -> dict[str, Any]:
    value = request.pop(action)
    match action:
        case "row":
            row = plain_row(value, learner.base.encoder)
            return (outcome(learner.feedback(row, **request)) if request else {}) | _prediction(learner, row)
        case "relabel":
            return outcome(learner.relabel(value, request.pop("label", None), **request))
        case "forget" | "undo":
            return {"removed": (learner.undo() if action == "undo" else learner.forget(value)).id}
        case "reset":
            learner.reset()
            return {}
        case "practice":
            return {"improvements": learner.practice(value)}
    listed = ("time", "row", "label", "wrong", "none_of_these")
    return {"feedback": [_standard(outcome(one) | {name: getattr(one, name) for name in listed}) for one in learner]}


def outcome(feedback: Feedback) -> dict[str, Any]:
    return {"id": feedback.id, "published": feedback.published, "reason": feedback.reason}


def _prediction(learner: Learner, row: Any) -> dict[str, Any]:
    model = learner.model
    (best,), (confidence,), (unfamiliarity,) = on_row(model.answers, row)
    return {
        "prediction": model.labels[best].item(),
        "confidence": round(float(confidence), 3),
        "unfamiliar": None if math.isnan(unfamiliarity) else bool(unfamiliarity > 1),
    }


def _standard(value: dict[str, Any]) -> dict[str, Any]:
    """With null for NaN, which JSON lacks."""
    return dict(json.loads(json.dumps(value), parse_constant=lambda _: None))
