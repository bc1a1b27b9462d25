"""Shows the camera's newest frame, as often as a slow display can."""

import signal
import time

import objwire


def show(update: objwire.Update) -> None:
    if update.has_value:
        frame = update.value  # A read-only ndarray over the camera's own memory.
        print(f"{frame.dtype} {frame.shape} shows {frame[0, 0]}", flush=True)
        time.sleep(0.05)


node = objwire.connect()
node.watch(node.wait_for("camera"), "frame", show, delivery="latest")
print("ready", flush=True)
signal.pause()
