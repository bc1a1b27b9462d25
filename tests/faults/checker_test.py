"""The checker passes a sound history, and catches each kind of fault that is planted in it."""

import unittest

from checker import DOUBT_NANOSECONDS, History, check

CALLER = """start 1.1 once a, start 1.2 once a, start 1.3 once a, start 1.4 again -, won prize,
    leaving prize, end 1.1 ok, end 1.2 ok, end 1.3 not-run, end 1.4 ok, holding 0 0"""
CALLEE = "ran 1.1, ran 1.2, ran 1.4, ran 1.4, serving, serving, serving, won prize, holding 0 0"
ETCD = [
    ("members/b", "{}"),
    ("names/prize", "b one0001"),
    ("names/prize", None),
    ("names/prize", "b two0001"),
]


def violations(old="", new="", etcd=ETCD):
    def events(text):
        return [
            (time, event.split()) for time, event in enumerate(text.replace(old, new).split(","))
        ]

    return check(History({1: events(CALLER), 2: events(CALLEE)}, etcd=etcd))


class Checker(unittest.TestCase):
    def test_sound_history_passes(self):
        self.assertEqual(violations(), [])

    def test_each_planted_fault_is_caught(self):
        for old, new, expected in [
            ("end 1.1 ok", "serving", "1.1 ended 0 times"),
            ("end 1.1 ok", "end 1.1 ok, end 1.1 maybe", "1.1 ended 2 times"),
            ("ran 1.2", "ran 1.2, ran 1.2", "1.2 ran 2 times"),
            ("ran 1.2", "ran 1.2, ran 1.3", "told that it did not"),
            ("ran 1.2", "serving", "succeeded without running"),
            ("ran 1.1, ran 1.2", "ran 1.2, ran 1.1", "1.1 ran after 1.2"),
            ("leaving prize", "serving", "won the prize while"),
            ("holding 0 0", "holding 0 1", "live objects"),
            ("serving, won", "lost prize, won", "no fault to cause it"),
        ]:
            with self.subTest(expected):
                self.assertIn(expected, violations(old, new)[0])

    def test_failure_long_after_the_last_fault_is_caught(self):
        late = 2 * DOUBT_NANOSECONDS
        events = [(late, text.split()) for text in ("start 1.1 once a", "end 1.1 not-run")]
        self.assertIn("though all was well", check(History({1: events}, faults=[(0, 1)]))[0])

    def test_second_owner_in_etcd_is_caught(self):
        self.assertIn("second owner", violations(etcd=ETCD[:2] + ETCD[3:])[0])


if __name__ == "__main__":
    unittest.main()
