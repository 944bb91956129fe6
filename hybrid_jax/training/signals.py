"""Holding back Ctrl-C and SIGTERM until the run has saved a checkpoint."""

import signal
import threading
from types import FrameType
from typing import Any


class HeldSignals:
    """Inside `with`, a first signal waits for `deliver`. A second one is delivered at once.

    The caller's handlers decide what a signal does, so an ignored signal stays ignored.
    """

    def __init__(self) -> None:
        self.pending: list[tuple[int, FrameType | None]] = []
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "HeldSignals":
        self._hold()
        return self

    def __exit__(self, *exception: object) -> None:
        self._release()

    @property
    def will_stop(self) -> bool:
        """Whether a pending signal has one of the default handlers, which end the run."""
        defaults = (signal.SIG_DFL, signal.default_int_handler)
        return any(self._handlers[number] in defaults for number, _ in self.pending)

    def deliver(self) -> None:
        """Runs the caller's handlers for the pending signals, and holds later ones again."""
        self._release()
        self._hold()

    def _hold(self) -> None:
        if threading.current_thread() is not threading.main_thread():  # only it gets signals
            return
        for number in (signal.SIGINT, signal.SIGTERM):
            # None is a handler that was set outside Python, and could not be put back.
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.getsignal(number)
                signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        self.pending.append((number, frame))
        if len(self.pending) > 1:
            self.deliver()

    def _release(self) -> None:
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._note:  # or else a callback has set its own
                signal.signal(number, handler)
        pending, self.pending = self.pending, []
        for number, frame in pending:
            handler = signal.getsignal(number)
            if callable(handler):  # raising the signal again would wake an asyncio loop twice
                handler(number, frame)
            else:
                signal.raise_signal(number)
