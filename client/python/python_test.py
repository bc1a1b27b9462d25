"""The Python package, against a real broker, the demo service and the CLI."""

import asyncio
import dataclasses
import datetime
import gc
import math
import pydoc
import queue
import signal
import subprocess
import sys
import threading
import unittest
import weakref
from pathlib import Path

import objwire
from programs import PATIENCE, WithDemo, eventually


class Kettle:
    """Boils water."""

    boiled = objwire.Event("With the litres.")

    def __init__(self):
        self._target = 100
        self.secret = "not exported"
        self.started = threading.Event()

    def boil(self, litres, salt):
        """Takes a moment."""
        self.boiled(litres)
        return [litres, salt, objwire.caller()]

    @objwire.method("greet:", idempotent=True)
    def greet(self, name):
        return f"Hello {name}"

    def crack(self, code):
        raise objwire.Raised("cracked", code) if code else ValueError("dry \udc80")

    def lid(self):
        return objwire.expose(Kettle())

    def same(self, other):
        return other is self

    def stall(self):
        self.started.set()
        self.was_cancelled = eventually(objwire.cancelled)

    @property
    def target(self):
        return self._target

    @target.setter
    def target(self, value):
        self._target = value


class Python(WithDemo):
    def setUp(self):
        super().setUp()
        self.node = self.enterContext(objwire.connect())
        self.proxy = self.node["demo"]

    def serve(self, instance):
        self.enterContext(objwire.connect()).publish("kettle", instance)
        return self.node["kettle"]

    def script(self, text):
        return self.start(
            sys.executable, "-c", f"import objwire, threading\n{text}", stderr=subprocess.PIPE
        )

    def test_calls_by_keyword_or_selector_with_named_arguments(self):
        self.assertEqual(objwire.connect()["demo"].add(2, 3), 5)
        self.assertEqual(self.proxy.divide(b=2, a=1), 0.5)
        self.assertEqual(self.proxy.divide(1, by=4), 0.25)
        self.assertEqual(self.proxy["add:to:"](2, 3), 5)
        self.proxy.increment.oneway()
        self.assertEqual(self.proxy.count(), 1)

    def test_values_come_back_exactly(self):
        for value in [
            None,
            True,
            2**64 - 1,
            -(2**63),
            1.0,
            math.inf,
            "é\0🌍",
            b"\0\xff",
            [1, [2]],
            {(1, 2): {"a": b""}},
        ]:
            echoed = self.proxy.echo(value)
            self.assertEqual((echoed, type(echoed)), (value, type(value)))
        self.assertTrue(math.isnan(self.proxy.echo(math.nan)))
        point = dataclasses.make_dataclass("Point", ["x"])(1)
        self.assertEqual(
            self.proxy.echo([point, bytearray(b"a"), datetime.timedelta(seconds=1)]),
            [{"x": 1}, b"a", datetime.timedelta(seconds=1)],
        )

    def test_each_failure_has_its_class(self):
        cycle = []
        cycle.append(cycle)
        for kind, text, call in [
            (objwire.Raised, "division by zero", lambda: self.proxy.divide(1, 0)),
            (objwire.BadArguments, "takes 2 arguments", lambda: self.proxy.add(1)),
            (objwire.BadArguments, "no argument c", lambda: self.proxy.add(1, c=2)),
            (objwire.BadArguments, "64 bits", lambda: self.proxy.echo(2**64)),
            (objwire.BadArguments, "surrogate", lambda: self.proxy.echo("\udc80")),
            (objwire.BadArguments, "expose", lambda: self.proxy.echo(object())),
            (objwire.TooLarge, "holds itself", lambda: self.proxy.echo(cycle)),
            (objwire.NoSuchSelector, "did you mean divide", lambda: self.proxy.devide),
            (objwire.NoSuchSelector, "levl", lambda: setattr(self.proxy, "levl", 1)),
            (objwire.NoSuchName, "absent", lambda: self.node["absent"]),
            (objwire.NameTaken, "is held", lambda: self.node.publish("demo", Kettle())),
            (
                objwire.Unreachable,
                "cannot reach",
                lambda: objwire.connect(f"unix://{self.folder}/none").names(),
            ),
        ]:
            with self.subTest(text), self.assertRaisesRegex(kind, text):
                call()
        with self.assertRaises(TimeoutError) as caught, objwire.timeout(1):
            self.proxy.sleep(60_000)
        self.assertTrue(caught.exception.may_have_run)

    def test_dir_help_and_properties(self):
        self.assertLessEqual({"add", "level", "newCounter"}, set(dir(self.proxy)))
        self.assertIn("Raises if b is zero.", pydoc.render_doc(self.proxy))
        self.assertIn("add:to: (a: int64, b: int64) -> int64", pydoc.render_doc(self.proxy.add))
        self.proxy.level = 0.1
        self.assertEqual(self.proxy.level, 0.1)

    def test_callbacks_watches_and_topics(self):
        seen, updates = [], queue.Queue()
        with (
            self.node.watch(self.proxy, "counted", updates.put),
            self.node.watch_topic("lab.*", updates.put),
        ):
            self.proxy.countTo(3, seen.append)
            self.assertEqual(seen, [1, 2, 3])
            self.assertEqual(updates.get(timeout=PATIENCE), ("counted", 3, True, False))
            self.node.emit("lab.door", "open")
            self.assertEqual(updates.get(timeout=PATIENCE).value, "open")
        with self.assertRaisesRegex(objwire.Raised, "ZeroDivisionError"):
            self.proxy.countTo(1, lambda n: n / 0)

    def test_with_releases_a_reference_and_one_that_comes_home_is_the_original(self):
        with self.proxy.newCounter() as counter:
            self.assertEqual(counter.increment(), 1)
            self.assertEqual(self.proxy.echo(counter), counter)
            self.assertIn("Counter", self.cli("holders", "demo"))
        self.assertTrue(eventually(lambda: "Counter" not in self.cli("holders", "demo")))
        self.assertRaises(objwire.Gone, counter.increment)

        kettle = Kettle()
        self.assertIs(self.proxy.echo(objwire.expose(kettle)), kettle)
        alive = weakref.ref(kettle)
        del kettle
        self.assertTrue(eventually(lambda: gc.collect() >= 0 and alive() is None))

    def test_published_object_serves_python_the_cli_and_cpp(self):
        kettle, updates = self.serve(Kettle()), queue.Queue()
        self.node.watch(kettle, "boiled", updates.put)
        self.assertRegex(self.cli("call", "kettle", "boil", "salt=true", "2"), r'^\[2,true,"user:')
        self.assertEqual(updates.get(timeout=PATIENCE).value, 2)
        self.assertIn("Takes a moment.", self.cli("describe", "kettle"))
        self.cli("set", "kettle", "target", "80")
        self.assertEqual(kettle.target, 80)
        lid = kettle.lid()
        self.assertTrue(lid.same(lid))
        self.assertFalse(hasattr(kettle, "secret"))
        self.assertRaisesRegex(objwire.Raised, "ValueError: dry", kettle.crack, 0)
        with self.assertRaises(objwire.Raised) as caught:
            kettle.crack(42)
        self.assertEqual(caught.exception.application_code, 42)
        self.node.publish("greeter", Kettle())
        self.assertEqual(self.run_program("hello_client").stdout, "Hello world\n")

    def test_cpp_structs_are_dicts(self):
        self.start(str(Path("examples/lab_server").absolute()))
        self.assertEqual(self.node.wait_for("lab.scope").read(1)["channel"], 1)

    def test_asyncio_overlaps_cancels_and_serves(self):
        class Slow(Kettle):
            async def later(self, value):
                await asyncio.sleep(0)
                return value

        async def main():
            self.assertEqual(
                await asyncio.gather(*(self.proxy.add.aio(n, 1) for n in range(50))),
                list(range(1, 51)),
            )
            with self.assertRaises(objwire.Raised):
                await self.proxy.fail.aio("no")
            slow = Slow()
            proxy = self.serve(slow)
            self.assertEqual(await proxy.later.aio(7), 7)
            task = asyncio.create_task(proxy.stall.aio())
            await asyncio.to_thread(slow.started.wait)
            task.cancel()
            await proxy.greet.aio("next")
            self.assertTrue(slow.was_cancelled)

        asyncio.run(main())

    def test_async_method_knows_its_caller_and_is_cancelled_on_each_new_loop(self):
        class Waiter:
            def __init__(self):
                self.started, self.stopped = asyncio.Event(), asyncio.Event()

            async def who(self):
                return objwire.caller()

            async def wait(self):
                self.started.set()
                try:
                    await asyncio.Event().wait()
                finally:
                    self.was_cancelled = objwire.cancelled()
                    self.stopped.set()

        async def main():
            waiter = Waiter()
            with objwire.connect().publish("waiter", waiter):
                proxy = self.node["waiter"]
                self.assertEqual(type(proxy).__name__, "Waiter")
                self.assertRegex(await proxy.who.aio(), "^user:")
                task = asyncio.create_task(proxy.wait.aio())
                await waiter.started.wait()
                task.cancel()
                await asyncio.wait_for(waiter.stopped.wait(), PATIENCE)
                self.assertTrue(waiter.was_cancelled)

        for _ in range(2):
            asyncio.run(main())

    def test_async_method_keeps_its_turn_while_it_cleans_up_and_its_tasks_outlive_its_deadline(
        self,
    ):
        demo, log = self.proxy, []

        class Worker:
            async def work(self):
                self.background = asyncio.create_task(self._later())
                try:
                    await asyncio.Event().wait()
                finally:
                    await asyncio.sleep(0.1)  # Time for a call to slip in, if it could.
                    log.append("cleaned up")

            async def note(self):
                log.append("next")
                go.set()

            async def _later(self):
                await go.wait()
                return await demo.add.aio(2, 3)

        async def main():
            worker = Worker()
            proxy = self.serve(worker)
            while not hasattr(worker, "background"):
                with self.assertRaises(objwire.Deadline), objwire.timeout(0.2):
                    await proxy.work.aio()
            await proxy.note.aio()
            self.assertEqual((log, await worker.background), (["cleaned up", "next"], 5))

        go = asyncio.Event()
        asyncio.run(main())

    def test_property_that_a_new_owner_lacks_is_an_error(self):
        class Plain:
            pass

        owner = self.enterContext(objwire.connect())
        with owner.publish("kettle", Kettle()):
            kettle = self.node["kettle"]
        with owner.publish("kettle", Plain()), self.assertRaises(objwire.NoSuchSelector):
            _ = kettle.target

    def test_ctrl_c_interrupts_and_cancels_a_call(self):
        kettle = Kettle()
        proxy = self.serve(kettle)
        child = self.script("objwire.connect()['kettle'].stall()")
        self.assertTrue(kettle.started.wait(PATIENCE))
        child.send_signal(signal.SIGINT)
        self.assertIn("KeyboardInterrupt", child.communicate()[1])
        proxy.greet("next")
        self.assertTrue(kettle.was_cancelled)

    def test_interpreter_exits_cleanly_while_a_thread_is_making_an_exception(self):
        child = self.script("""
import time
class Slow:
    def __del__(self, sleep=time.sleep): sleep(0.1)  # Lets the thread want the GIL while Python ends.
def stall(self, *_):
    making.set()
    while True: time.sleep(0.001)
making, objwire.Raised.__init__, objwire.keep = threading.Event(), stall, Slow()
threading.Thread(target=objwire.connect()['demo'].fail, args=['no'], daemon=True).start()
making.wait()
""")
        self.assertEqual((child.communicate()[1], child.returncode), ("", 0))

    def test_interpreter_exits_cleanly_with_calls_in_flight_both_ways(self):
        child = self.script("""
import time
class Busy:
    def spin(self):
        started.set()
        while True: time.sleep(0.001)
def insist(call):
    while True:
        try: call()
        except objwire.Error: pass
started, node, other = threading.Event(), objwire.connect(), objwire.connect()
node.publish('busy', Busy())
demo = node['demo']
node.watch(demo, 'counted', lambda update: None)
other['busy'].spin.oneway()
for call in (lambda: demo.countTo(5, lambda n: None), lambda: demo.add(1, 2)):
    threading.Thread(target=insist, args=[call], daemon=True).start()
started.wait()
""")
        errors = child.communicate()[1]
        self.assertEqual(child.returncode, 0, errors)
        self.assertNotIn("Traceback", errors)

    def test_oneway_calls_of_a_multiprocessing_worker_all_run(self):
        child = self.script("""
import multiprocessing, objwire
def work():
    increment = objwire.connect()['demo'].increment
    for _ in range(100): increment.oneway()
workers = [multiprocessing.get_context('fork').Process(target=work) for _ in range(5)]
for worker in workers: worker.start()
for worker in workers: worker.join()
""")
        self.assertEqual(child.communicate()[1], "")
        self.assertEqual(self.proxy.count(), 500)

    def test_flush_raises_the_failure_of_a_oneway_call_once(self):
        self.proxy["absent:"].oneway(1)
        with self.assertRaisesRegex(objwire.NoSuchSelector, "one-way call failed"):
            self.node.flush()
        self.node.flush()


if __name__ == "__main__":
    unittest.main()
