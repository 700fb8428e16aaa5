"""NES over a data set: which rows come next, and how rate and noise fall as the budget is used."""

import numpy as np

from bitfinch.training import plan
from bitfinch.training.checkpoint import State, attributes
from bitfinch.training.eight_bit_nes import EightBitNes
from bitfinch.training.examples import BATCH_ROWS, BatchTrainer, Examples
from bitfinch.training.nes import Nes
from bitfinch.training.shortcut import Shortcut

OBSERVE_EVERY, OBSERVED_ROWS = 16, 64


class NesTrainer(BatchTrainer):
    def __init__(
        self,
        nes: Nes | EightBitNes,
        examples: Examples,
        epochs: float,
        rng: np.random.Generator,
        shortcut: Shortcut | None = None,
    ) -> None:
        super().__init__(examples, rng)
        self._nes, self._shortcut = nes, shortcut
        self._planned_steps, self.steps = epochs * -(-len(examples.rows) // BATCH_ROWS), 0

    @property
    def state(self) -> State:
        searches = [part for search in (self._nes, self._shortcut) if search for part in search.state]
        return [*searches, self._examples.fitness, self._rng, *attributes(self, "steps")]

    def step(self, done: float) -> None:
        examples, pace, rng = self._examples, self._examples.pace, self._rng
        nes = self._shortcut.choose(done, rng) if self._shortcut else self._nes
        self.steps += 1
        steps = min(self._planned_steps, self.steps / done)  # fewer when rows are skipped or time is short
        decay, noise = plan.cosine_decay(done), plan.threshold_noise(pace, examples.learned_share, done)
        if nes.steps < 4 or nes.steps % OBSERVE_EVERY == 0:  # on rows of its own: a pass favours the hard ones
            nes.observe(examples.sample(OBSERVED_ROWS, rng), max(0.1 * decay, 1 / (nes.steps + 1.5)), noise, rng)
        rate = plan.peak_rate(steps) * pace.rate * decay
        examples.fitness[self._rows] = nes.step(examples.batch(self._rows, rng), rate, noise, rng)
        if self._shortcut:
            self._shortcut.settle()
