"""Two pretend devices. A graph records nothing: it only refuses what a capture would."""

import contextlib
import threading
import types


class _State(threading.local):
    device = 0
    capturing = False
    linalg = "ignore"

    def __init__(self):
        self.earlier = []


state = _State()
runtime = types.SimpleNamespace(getDeviceCount=lambda: 2)


def refuse_in_capture():
    if state.capturing:
        raise NotImplementedError("this call is unsupported during stream capture")


class Device:
    mem_info = (8 << 30, 16 << 30)

    def __init__(self, number):
        self.id = number

    def __enter__(self):
        state.earlier.append(state.device)
        state.device = self.id

    def __exit__(self, *error):
        state.device = state.earlier.pop()

    def synchronize(self):
        refuse_in_capture()


class Stream(contextlib.nullcontext):
    ptr = 1234

    def __init__(self, non_blocking):
        super().__init__()

    def synchronize(self):
        refuse_in_capture()

    def begin_capture(self):
        state.capturing = True

    def end_capture(self):
        state.capturing = False
        return types.SimpleNamespace(launch=lambda: None)


class MemoryPool:
    malloc = None

    def __init__(self, allocator=None):
        self.allocator = allocator

    def free_bytes(self):
        return 1 << 20


using_allocator = contextlib.nullcontext
