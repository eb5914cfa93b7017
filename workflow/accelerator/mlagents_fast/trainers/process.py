"""The learners' process, in which updates run while the game plays, and in which they use a spare GPU.

A thread would not do: it would hold Python's lock just when the game needs its next actions. One process serves all
behaviors, and answers their requests in order.
"""

from __future__ import annotations

import multiprocessing
import pickle
import signal  # noqa: TID251
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np
from mlagents.torch_utils import torch

from mlagents_fast import devices
from mlagents_fast.layout import Array
from mlagents_fast.learners.adam import skip_compiler_import
from mlagents_fast.learners.base import Learner
from mlagents_fast.networks.modules import to_numpy
from mlagents_fast.trainers.recipe import LearnerRecipe, save_state


class Request(NamedTuple):
    """A call of a method of `LearnerHost`, or else of the behavior's learner."""

    behavior: str
    device: str
    method: str
    arguments: tuple[Any, ...]
    receipt: Any  # the reply returns it, which tells the trainer how far the learner has got


class Reply(NamedTuple):
    """What came of one request."""

    behavior: str
    receipt: Any = None
    result: Any = None
    stats: tuple[tuple[str, float], ...] = ()
    actor_weights: dict[str, Array] | None = None  # after an update
    seconds: float = 0.0
    error: str | None = None


class LearnerProcess:
    """The trainer's end of the process. Two threads do the sending and receiving, so neither ever blocks the game.

    That also keeps Ctrl-C, which interrupts only the main thread, from cutting a message in half.
    """

    def __init__(self, may_fork: bool) -> None:
        """Forking shares memory and imports with the trainer. It is safe only before gRPC or CUDA have started."""
        context: Any = multiprocessing.get_context(None if may_fork else "spawn")
        self._connection, other_end = context.Pipe()
        inherited = self._connection if context.get_start_method() == "fork" else None
        self._process = context.Process(target=serve, args=(other_end, inherited, torch.get_num_threads()), daemon=True)
        self._process.start()
        other_end.close()
        self._inboxes: dict[str, SimpleQueue[Reply]] = {}
        self._sender = ThreadPoolExecutor(1, "to-learners")
        self._has_ended = False
        threading.Thread(target=self._receive, name="from-learners", daemon=True).start()

    def inbox(self, behavior: str) -> SimpleQueue[Reply]:
        """Returns the queue on which the behavior's replies arrive."""
        return self._inboxes.setdefault(behavior, SimpleQueue())

    def send(self, request: Request) -> None:
        """Sends a request, without waiting."""
        if self._has_ended:
            self._report_end(request.behavior)
        else:
            self._sender.submit(self._connection.send_bytes, pickle.dumps(request))

    def _receive(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                reply = pickle.loads(self._connection.recv_bytes())
                self.inbox(reply.behavior).put(reply)
        self._has_ended = True
        for behavior in list(self._inboxes):
            self._report_end(behavior)

    def _report_end(self, behavior: str) -> None:
        error = "The learners' process has ended. The system may have stopped it for lack of memory."
        self.inbox(behavior).put(Reply(behavior, error=error))

    def close(self) -> None:
        """Ends the process."""
        self._process.terminate()
        self._process.join()


class LearnerHost:
    """Holds the learners, in their process."""

    def __init__(self) -> None:
        self._learners: dict[str, Learner] = {}
        self._stats: list[tuple[str, float]] = []
        self._device: str | None = None

    def answer(self, request: Request) -> Reply:
        """Carries out one request."""
        began = time.perf_counter()
        try:
            if request.device != self._device:
                devices.use(request.device)
                self._device = request.device
            if method := getattr(self, request.method, None):
                result = method(request.behavior, *request.arguments)
            else:
                result = getattr(self._learners[request.behavior], request.method)(*request.arguments)
        except Exception:
            return Reply(request.behavior, request.receipt, error=traceback.format_exc())
        weights = None
        learner = self._learners.get(request.behavior)
        if learner and learner.take_new_weights():
            weights = {name: to_numpy(tensor) for name, tensor in learner.optimizer.policy.actor.state_dict().items()}
        stats = tuple(self._stats)
        self._stats.clear()
        return Reply(request.behavior, request.receipt, result, stats, weights, time.perf_counter() - began)

    def build(self, behavior: str, recipe: LearnerRecipe, seed: int) -> None:
        """Creates the behavior's learner."""
        learner = recipe.build(lambda name, value: self._stats.append((name, value)))
        np.random.seed(seed)
        torch.manual_seed(seed)
        if behavior in self._learners:
            learner.take_buffer_of(self._learners[behavior])
        self._learners[behavior] = learner

    def state(self, behavior: str) -> bytes:
        """Returns what a checkpoint needs of the behavior's learner."""
        return save_state(self._learners[behavior].optimizer)

    def minibatch_seconds(self, _: str, recipe: LearnerRecipe) -> float:
        """Times one minibatch on the request's device."""
        return recipe.minibatch_seconds()


def serve(connection: Any, inherited: Any, torch_threads: int) -> None:
    """Answers requests until the trainer's end of the pipe closes, as it also does if the trainer is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, the trainer still needs the state for its checkpoint
    if inherited:
        inherited.close()
    else:
        skip_compiler_import()
        devices.keep_tensors_on_chosen_device()

    def answer_requests() -> None:
        torch.set_num_threads(torch_threads)
        host = LearnerHost()
        with suppress(EOFError, OSError):
            while True:
                connection.send_bytes(pickle.dumps(host.answer(pickle.loads(connection.recv_bytes()))))
        devices.forget_default_device()

    # After a fork, OpenMP would wait for ever for the workers that the first thread had in the parent. A new thread
    # gets new workers.
    thread = threading.Thread(target=answer_requests)
    thread.start()
    thread.join()
