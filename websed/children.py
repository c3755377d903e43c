"""Keeps child processes between calls, since starting one costs far more than parsing an ordinary page."""

from __future__ import annotations

import atexit
import os
import pickle
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any

from websed.child import Child
from websed.errors import SourceError
from websed.limits import MB, Budget

_MOST_CHILDREN = 32
_MOST_IDLE = 4
# A busy child is nearly always free sooner than a new one would be ready.
_PATIENCE_SECONDS = 0.25
# After a larger call the child is ended, which gives its memory back.
_LARGEST_CALL = 10 * MB


class Pool:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked process must not share its parent's children."""
        self._changed = threading.Condition()
        self._changed_at = 0.0
        self._idle: list[Child] = []
        self._busy = 0

    def stop(self) -> None:
        with self._changed:
            while self._idle:
                self._idle.pop().stop()

    def call(self, budget: Budget, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        call = pickle.dumps((budget, function, arguments))
        child = self._take(budget)
        is_reusable = False
        try:
            child = child or Child()
            result, error = child.answer(call)
            is_reusable = len(call) <= _LARGEST_CALL
        except (OSError, EOFError, pickle.UnpicklingError):
            budget.check()
            mend = "check the machine's memory, and that WebSed may start Python"
            raise SourceError("the parser's process ended without an answer", mend) from None
        finally:
            self._give_back(child, is_reusable)
        if error:
            raise error
        return result

    def _take(self, budget: Budget) -> Child | None:
        """None is leave to start one."""
        with self._changed:
            budget.check()
            while not self._idle and not self._may_grow():
                self._changed.wait(min(_PATIENCE_SECONDS, budget.left()))
                budget.check()
            self._busy += 1
            self._changed_at = monotonic()
            child = self._idle.pop() if self._idle else None
        if child and not child.is_alive():
            child.stop()
            return None
        return child

    def _may_grow(self) -> bool:
        is_stalled = monotonic() - self._changed_at >= _PATIENCE_SECONDS
        return not self._busy or (is_stalled and self._busy < _MOST_CHILDREN)

    def _give_back(self, child: Child | None, is_reusable: bool) -> None:
        with self._changed:
            self._busy -= 1
            self._changed.notify()
            if child and is_reusable and len(self._idle) < _MOST_IDLE:
                self._idle.append(child)
                return
        if child:
            child.stop()


POOL = Pool()
atexit.register(POOL.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=POOL.forget)
