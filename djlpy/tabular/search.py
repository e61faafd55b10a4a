"""Walk from the usual settings to better ones, one setting at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from djlpy.tabular.settings import Settings
from djlpy.tabular.validation import Score

# Errors are Brier scores summed over the held-out rows, where a confident mistake counts 2.
_SOLVED = 2.0
_LEAST_GAIN = 1.0
# What a row must gain to pay for each number of features, at up to eight times the time.
_DOUBLINGS = {512: 0.003, 1024: 0.003, 2048: 0.01}
_LONG = 2500


def first_components(rows: int) -> int:
    """The size of the lifting with which the search starts."""
    return rows if rows <= 512 else 256 if rows < _LONG else 512


class Search:
    """Keeps the best score so far. A challenger must win clearly, or noise would choose."""

    def __init__(self, score: Callable[[Settings], Score], start: Settings) -> None:
        self._score = score
        self.best = score(start)

    def run(self, rows: int, *, components: bool, bandwidth: bool) -> Score:
        """Tune the metric, eps unless it is fixed, and the two settings named if they are true."""
        self._tune_metric()
        if bandwidth:
            self._tune_bandwidth()
        if self.best.settings.fixed_eps is None:
            self._tune_ridge()
        if components and self._grow(rows) and bandwidth and rows >= _LONG:
            self._climb(self._narrower())
        return self.best

    def _tune_metric(self) -> None:
        now = self.best.settings
        # Either few columns matter, or all do, or there are too few rows to tell which.
        if not self._climb([replace(now, rounds=4)]):
            self._climb([replace(now, rounds=0, stretch=0)])

    def _tune_bandwidth(self) -> None:
        now = self.best.settings
        # A wider kernel brings rows closer together, and needs a finer ridge.
        if not self._climb([replace(now, bandwidth=2.0, ridge=now.ridge / 2)]):
            self._climb(self._narrower())

    def _narrower(self) -> list[Settings]:
        now = self.best.settings
        return [replace(now, bandwidth=now.bandwidth / factor) for factor in (2, 4, 8)]

    def _tune_ridge(self) -> None:
        now = self.best.settings
        for factor in (6, 1 / 8):
            if self._climb([replace(now, ridge=now.ridge * factor**i) for i in (1, 2)]):
                break

    def _grow(self, rows: int) -> bool:
        before = self.best
        # A layer costs rows × features², so only tables of middling length get the most.
        most = 2048 if _LONG <= rows <= 8000 else 1024
        last_gain = float("inf")
        for size, gain_a_row in _DOUBLINGS.items():
            now, gain = self.best, gain_a_row * len(self.best.errors)
            if now.settings.components < size <= most and size // 2 < rows:
                # Each doubling gains less than the one before.
                larger = [replace(now.settings, components=size)]
                if last_gain < gain or not self._climb(larger, gain, standard_errors=0):
                    break
                last_gain = float(now.errors.sum() - self.best.errors.sum())
        return self.best is not before

    def _climb(
        self, candidates: Sequence[Settings], gain: float = 0, standard_errors: float = 1
    ) -> bool:
        """Take the candidates in turn, for as long as each wins. Say whether any did."""
        before = self.best
        for settings in candidates:
            if self.best.errors.sum() < max(_SOLVED, 2 * gain):
                break
            challenger = self._score(settings)
            gains = self.best.errors - challenger.errors
            noise = standard_errors * gains.std() * len(gains) ** 0.5
            if gains.sum() <= max(noise, gain, _LEAST_GAIN):
                break
            self.best = challenger
        return self.best is not before
