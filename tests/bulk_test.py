"""Arrays, streams and the choices of a watch, from Python and the command line."""

import asyncio
import json
import os
import pty
import queue
import subprocess
import sys
import threading
import unittest
from pathlib import Path

import numpy as np
import objwire
from programs import PATIENCE, WithDemo, eventually

DTYPES = "? i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16".split()


class Source:
    frame = objwire.Event(allow_lossless=True)

    def __init__(self):
        self.closed = threading.Event()

    def count(self, last):
        try:
            yield from range(last)
            raise ValueError("dry")
        finally:
            self.closed.set()

    def chunks(self, count):
        return (bytes([n % 256]) * 300_000 for n in range(count))

    def grids(self):
        return (np.full((2, 3), n) for n in range(4))

    def doubled(self, items):
        return (2 * item for item in items)

    def total(self, items):
        return sum(len(item) if isinstance(item, bytes) else item for item in items)

    def filled(self, value):
        array = objwire.array_for(None, shape=(300, 400), dtype=np.uint16)
        array[:] = value
        return array


class AsyncSource:
    def __init__(self):
        self.closed = asyncio.Event()

    async def count(self, last):
        try:
            for n in range(last):
                yield n
        finally:
            self.closed.set()

    async def total(self, items):
        return sum([item async for item in items])


class WithSource(WithDemo):
    def setUp(self):
        super().setUp()
        self.node = self.enterContext(objwire.connect())
        self.server = self.enterContext(objwire.connect())
        self.object = Source()
        self.server.publish("source", self.object)
        self.source = self.node["source"]

    def assertSameArray(self, got, sent):
        self.assertIsInstance(got, np.ndarray)
        self.assertEqual((got.dtype.name, got.shape), (sent.dtype.name, sent.shape))
        self.assertTrue(np.array_equal(got, sent))


class FromPython(WithSource):
    def test_an_array_of_any_dtype_layout_and_byte_order_comes_back_equal(self):
        demo = self.node["demo"]
        for dtype in DTYPES:
            grid = (np.arange(60_000) % 7).astype(dtype).reshape(200, 300)
            swapped = grid.astype(grid.dtype.newbyteorder(">"))
            for sent in (grid, grid.T, grid[::-3, 5], grid[:0], grid[1, 1, ...], swapped):
                self.assertSameArray(demo.echo({"a": [sent]})["a"][0], sent)
        self.assertEqual(demo.echo(np.array(["a", "b"])), ["a", "b"])
        with self.assertRaisesRegex(objwire.BadArguments, "cannot travel"):
            demo.echo(np.zeros(2, np.longdouble))

    def test_a_shared_array_is_read_only_and_a_later_change_does_not_reach_it(self):
        self.assertTrue(eventually(lambda: not self.source.filled(0).flags.writeable))
        kept = [self.source.filled(n) for n in range(5)]
        self.assertEqual([int(array.max()) for array in kept], list(range(5)))
        updates = queue.Queue()
        self.node.watch(self.source, "frame", updates.put, delivery="lossless")
        buffer = np.zeros(100_000)
        for n in range(20):
            buffer[:] = n
            self.object.frame(buffer)
        self.assertEqual(
            [updates.get(timeout=PATIENCE).value.min() for _ in range(20)], list(range(20))
        )
        in_place = objwire.array_for(self.object, "frame", shape=100_000, dtype="uint8")
        self.object.frame(in_place)
        with self.assertRaisesRegex(ValueError, "read-only"):
            in_place[0] = 1

    def test_without_numpy_an_array_is_a_memoryview(self):
        program = """if True:
            import sys; sys.modules["numpy"] = None
            import objwire
            demo = objwire.connect()["demo"]
            print(demo.echo(demo.ramp(2, 2)).tolist())"""
        result = self.run_program(sys.executable, "-c", program)
        self.assertEqual(result.stdout, "[[0.0, 1.0], [2.0, 3.0]]\n", result.stderr)

    def test_generators_are_streams_both_ways(self):
        self.assertEqual(list(self.source.doubled(n for n in range(3000))), list(range(0, 6000, 2)))
        self.assertEqual(self.source.total(self.node["demo"].numbers(100)), 5050)
        got = []
        with self.assertRaisesRegex(objwire.Raised, "ValueError: dry"):
            got.extend(self.source.count(3))
        self.assertEqual(got, [0, 1, 2])
        self.object.closed.clear()
        for _ in self.source.count(10**12):
            break
        self.assertTrue(self.object.closed.wait(PATIENCE))

    def test_async_generators_are_streams_both_ways(self):
        async def numbers():
            for n in range(10_000):
                yield n

        async def main():
            served = AsyncSource()
            self.server.publish("async", served)
            proxy = await asyncio.to_thread(self.node.wait_for, "async")
            self.assertEqual([n async for n in await proxy.count.aio(80_000)], list(range(80_000)))
            self.assertEqual(await proxy.total.aio(numbers()), sum(range(10_000)))
            served.closed.clear()
            with await proxy.count.aio(10**12) as endless:
                await anext(endless)
            await asyncio.wait_for(served.closed.wait(), PATIENCE)

        asyncio.run(main())


class FromTheCommandLine(WithSource):
    def test_arrays_are_shown_read_and_saved(self):
        shown = {"$array": {"dtype": "float64", "shape": [1, 2], "data": [[0.0, 1.0]]}}
        self.assertEqual(json.loads(self.cli("call", "demo", "ramp", "1", "2")), shown)
        self.assertEqual(json.loads(self.cli("call", "demo", "echo:", json.dumps(shown))), shown)
        grid = np.arange(6000).reshape(10, 20, 30)
        for sent in (grid, np.asfortranarray(grid), grid.astype(">c8"), grid > 9, np.array(1.5)):
            np.save(self.folder / "in.npy", sent)
            self.cli("call", "-o", "out.npy", "demo", "echo:", "@in.npy")
            self.assertSameArray(np.load(self.folder / "out.npy"), sent)
        (self.folder / "cut.npy").write_bytes((self.folder / "in.npy").read_bytes()[:-1])
        result = self.run_program("objwire", "call", "demo", "echo:", "@cut.npy")
        self.assertIn("cut.npy: an array of float64[] needs 8 bytes, but has 7", result.stderr)

    def test_a_stream_of_arrays_is_saved_as_one(self):
        self.cli("call", "-o", "all.npy", "source", "grids")
        self.assertSameArray(np.load(self.folder / "all.npy"), np.stack(list(self.object.grids())))

    def test_streams_are_lines_or_files(self):
        self.assertEqual(self.cli("call", "demo", "numbers:", "3"), "1\n2\n3\n")
        self.assertEqual(self.cli("call", "source", "total", "@lines:-", input="1\r\n\n2"), "3\n")
        self.cli("call", "-o", "saved", "source", "chunks", "300")
        self.assertEqual((self.folder / "saved").stat().st_size, 90_000_000)
        self.assertEqual(self.cli("call", "demo", "measure:", "@saved"), "90000000\n")
        failed = self.run_program("objwire", "call", "-o", "saved", "source", "count", "0")
        self.assertEqual(failed.returncode, 1)
        self.assertEqual(
            [(one.name, one.stat().st_size) for one in self.folder.glob("saved*")],
            [("saved", 90_000_000)],
        )

    def test_a_terminal_is_shown_the_progress(self):
        terminal, ours = pty.openpty()
        self.addCleanup(os.close, terminal)
        sender = self.start(
            "objwire", "call", "demo", "measure:", "@-", stdin=subprocess.PIPE, stderr=ours
        )
        os.close(ours)
        os.set_blocking(terminal, False)

        def has_shown():
            print("more", file=sender.stdin, flush=True)
            try:
                return b"MB/s" in os.read(terminal, 1000)
            except BlockingIOError:
                return False

        self.assertTrue(eventually(has_shown))


class CameraExample(WithDemo):
    def test_the_recorder_misses_no_frame_and_the_viewer_ends_on_the_last(self):
        viewer_script = Path("examples/camera/viewer.py").resolve()
        programs = [["camera_example"], ["recorder_example"], [sys.executable, viewer_script]]
        _, recorder, viewer = started = [self.start(*command) for command in programs]
        for process in started:
            self.assertEqual(process.stdout.readline(), "ready\n")
        self.cli("call", "camera", "run:", "100")
        self.assertEqual(recorder.stdout.readline(), "100 frames; the last shows 99\n")
        self.assertIn("uint16 (2048, 2048) shows 99\n", viewer.stdout)


if __name__ == "__main__":
    unittest.main()
