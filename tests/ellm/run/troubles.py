"""An env that works, until the trouble that the variable TROUBLE names befalls it."""

import contextlib
import ctypes
import multiprocessing
import os
import signal
import sys
import time
from pathlib import Path

import gymnasium

from tests.helpers.toys import Cart

STEPS = 1500
"""So many go well."""


def hang():
    time.sleep(600)


def hang_through_anything():
    while True:
        with contextlib.suppress(BaseException):
            hang()


def hang_in_c():
    mutex, lock = ctypes.create_string_buffer(128), ctypes.CDLL(None).pthread_mutex_lock
    lock(mutex)
    lock(mutex)


def disconnect():
    raise ConnectionResetError("the simulator has gone")


def look_up():
    return {}["room"]


def leave():
    sys.exit("no licence")


def end_a_child():
    (child := multiprocessing.get_context("fork").Process(target=hang)).start()
    time.sleep(0.2)
    child.terminate()
    child.join()


def befall():
    """If a test is to send the signal, TROUBLE_MARK names the file that tells it when."""
    if mark := os.environ.get("TROUBLE_MARK"):
        Path(mark).touch()
    if number := os.environ.get("TROUBLE_SIGNAL"):
        os.kill(os.getpid(), signal.Signals[number])
    globals()[os.environ["TROUBLE"]]()


class _Troubled(gymnasium.Wrapper):
    steps = 0
    befallen = False

    def step(self, action):
        _Troubled.steps += 1
        if os.environ.get("TROUBLE") and _Troubled.steps == STEPS:
            self.befallen = True
            befall()
        return super().step(action)

    def close(self):
        """A simulator that has failed or hung does so again."""
        if self.befallen:
            globals()[os.environ["TROUBLE"]]()


class Troubled(Cart):
    def make(self):
        return _Troubled(super().make())
