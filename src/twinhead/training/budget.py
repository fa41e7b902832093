"""How long a run is, in examples."""

import time

from twinhead.settings import DEFAULT_MINUTES, TrainingSettings

# Time left over after this many passes would only teach a small data set by heart.
_MOST_EPOCHS_IN_MINUTES = 8
_TRIAL_SHARE = 0.05
_TRAINING_SHARE = 0.86  # The rest of the time goes to validation and saving.


class Budget:
    """A budget in minutes becomes one in examples after a short trial, so the schedule does not follow the clock."""

    def __init__(self, settings: TrainingSettings, epoch_examples: int, started: float) -> None:
        self.seen = 0
        self.total = max(1, int((settings.epochs or _MOST_EPOCHS_IN_MINUTES) * epoch_examples))
        self._seconds = 0.0 if settings.epochs else 60 * (settings.minutes or DEFAULT_MINUTES)
        self._deadline = started + self._seconds
        self._trial: tuple[float, int] | None = None

    @property
    def share(self) -> float:
        return min(self.seen / self.total, 1)

    def spend(self, examples: int) -> None:
        self.seen += examples
        if not self._seconds:
            return
        now = time.monotonic()
        if self._trial is None:  # The first step is slow, and is left out of the rate.
            self._trial = now, self.seen
        elif (elapsed := now - self._trial[0]) > _TRIAL_SHARE * self._seconds or now > self._deadline:
            rate = (self.seen - self._trial[1]) / elapsed
            self.total = min(self.total, self.seen + int(rate * max(self._deadline - now, 0) * _TRAINING_SHARE))
            self._seconds = 0
