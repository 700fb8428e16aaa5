"""A base model with a profile's feedback applied, for callers that only predict."""

import hashlib
import json
from contextlib import closing

import numpy as np

from bitfinch.errors import BitfinchError
from bitfinch.files import FilePath
from bitfinch.learning.profile import Profile
from bitfinch.model.model import Model, from_bytes


def identity(model: Model) -> str:
    """A digest of what decides a model's answers and its learning, whichever format version stored it."""
    chain, encoder = model.chain, model.encoder
    words = [
        model.labels.tolist(),
        encoder.names,
        sorted(encoder.vocabularies.items()),
        sorted(encoder.origins.items()),
    ]
    digest = hashlib.sha256(json.dumps(words).encode())
    means = model.learning.input_means[:1] if model.learning else []
    for values in (encoder.bit_columns, *encoder.bounds, *chain.thresholds, chain.scale, chain.bias, *means):
        digest.update(values.astype(np.float64).tobytes())
    for weights in chain.weights:
        digest.update(weights.tobytes())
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
                return from_bytes(content, base.threads).replace(learning=base.learning, target=base.target)
            except BitfinchError as error:
                raise profile.damaged(error) from None
        from bitfinch.learning.journal import Journal  # slow to import, and seldom needed here

        return Journal(base, profile, writable=False).state.kept.model
