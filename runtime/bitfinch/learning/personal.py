"""A base model with a profile's feedback applied, for callers that only predict."""

import hashlib
import json
from contextlib import closing
from dataclasses import asdict, fields

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath
from bitfinch.learning.profile import Profile
from bitfinch.model.model import Model, from_bytes


def identity(model: Model) -> str:
    """A digest of what decides a model's answers and its learning, whichever format version stored it."""
    encoder, digest = model.encoder, hashlib.sha256()
    words = [
        model.labels.tolist(),
        encoder.names,
        sorted(encoder.vocabularies.items()),
        sorted(encoder.origins.items()),
    ]
    words += [sorted(encoder.texts.items())] if encoder.texts else []
    words += [asdict(encoder.source)] if encoder.source else []
    parts: list[object] = [words, encoder.levels, encoder.cut_counts, encoder.cuts, encoder.missing, encoder.spans]
    for operation in model.operations:  # a setting that a later version adds does not count while at its default
        values = ((getattr(operation, field.name), field.default) for field in fields(operation))
        parts += [value for value, default in values if isinstance(value, np.ndarray) or value != default]
    for part in [*parts, *(model.learning.input_means[:1] if model.learning else [])]:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else json.dumps(part).encode())
    return digest.hexdigest()


def check_base(profile: Profile, base_identity: str) -> None:
    if profile.identity != base_identity:
        raise BitfinchError(
            f"the profile {profile.path} belongs to another model. To replay its feedback onto this one, "
            "use `bitfinch learn --rebase`, or Learner(..., rebase=True)"
        )


def personalised(base: Model, path: FilePath) -> Model:
    """Changes nothing in the profile, and does not wait for a program that is learning."""
    base_identity = identity(base)
    with closing(Profile(path, base_identity, create=False)) as profile, profile.reading():
        check_base(profile, base_identity)
        if not profile.last_id:
            return base
        if content := profile.published():
            try:
                model = from_bytes(content, base.threads)
                return model.replace(learning=model.learning or base.learning, target=base.target)
            except BitfinchError as error:
                raise profile.damaged(error) from None
        from bitfinch.learning.journal import Journal  # slow to import, and seldom needed here

        return Journal(base, profile, writable=False).model
