"""Reads the history of a fault test, and lists every promise that it breaks.

Each worker process has its own list of events, which are (time, words):

    start CALL once|again ORDER    again is idempotent; calls that share an ORDER keep theirs
    ran CALL                       at the callee
    end CALL ok|not-run|maybe
    won prize, leaving prize, lost prize
    holding UNENDED_CALLS LIVE_OBJECTS
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

# How long after a fault has healed a node may still be wrong about what it owns.
DOUBT_NANOSECONDS = 10 * 10**9


@dataclass
class History:
    events: dict = field(default_factory=dict)  # By process.
    killed: set = field(default_factory=set)
    faults: list = field(default_factory=list)  # (began, healed)
    etcd: list = field(default_factory=list)  # Every (key, value or None), in etcd's order.

    def in_doubt(self, time):
        return any(began <= time <= healed + DOUBT_NANOSECONDS for began, healed in self.faults)

    def lines(self, kind):
        for process, events in self.events.items():
            for time, words in events:
                if words[0] == kind:
                    yield process, time, words[1:]


def check_calls(history):
    runs = Counter(words[0] for _, _, words in history.lines("ran"))
    ends = defaultdict(list)
    for _, _, (call, outcome) in history.lines("end"):
        ends[call].append(outcome)
    for process, _, (call, kind, _) in history.lines("start"):
        if len(ends[call]) > 1 or (not ends[call] and process not in history.killed):
            yield f"{call} ended {len(ends[call])} times"
        if runs[call] > 1 and kind != "again":
            yield f"{call} ran {runs[call]} times, and is not idempotent"
        if ends[call] == ["not-run"] and runs[call]:
            yield f"{call} ran, though its caller was told that it did not"
        if ends[call] == ["ok"] and not runs[call]:
            yield f"{call} succeeded without running"


def check_order(history):
    """A call that was reported lost has no place in the order: its caller has gone on without it."""
    succeeded = {words[0] for _, _, words in history.lines("end") if words[1] == "ok"}
    orders = {words[0]: words[2] for _, _, words in history.lines("start") if words[2] != "-"}
    latest = {}
    for callee, _, (call,) in history.lines("ran"):
        if call in orders and call in succeeded:
            caller, serial = call.split(".")
            stream = (callee, caller, orders[call])
            if int(serial) < latest.get(stream, 0):
                yield f"{call} ran after {caller}.{latest[stream]}"
            latest[stream] = max(int(serial), latest.get(stream, 0))


def check_directory(history):
    """At no revision may a name pass to another node while its owner's broker is a member."""
    state = {}
    for key, value in history.etcd:
        if value is not None and key.startswith("names/") and key in state:
            broker, claim = state[key].split()
            # The last four digits count the node's connections.
            if claim[:-4] != value.split()[1][:-4] and f"members/{broker}" in state:
                yield f"{key} was given to a second owner"
        if value is None:
            state.pop(key, None)
        else:
            state[key] = value


def check_winners(history):
    """Two nodes may both believe that they own a name only in the wake of a fault."""
    steps = [
        (time, kind, who) for kind in ("won", "leaving") for who, time, _ in history.lines(kind)
    ]
    holders = set()
    for time, kind, who in sorted(steps):
        if kind == "won" and holders - history.killed and not history.in_doubt(time):
            yield f"{who} won the prize while {sorted(holders)} held it"
        (holders.add if kind == "won" else holders.discard)(who)
    for who, time, (name,) in history.lines("lost"):
        if not history.in_doubt(time):
            yield f"{who} lost {name} with no fault to cause it"


def check_recovery(history):
    """Once the doubt is over, every call through a proxy that was made long before works."""
    calm = {
        words[0]
        for _, time, words in history.lines("start")
        if words[2] != "-" and not history.in_doubt(time)
    }
    last_began = max((began for began, _ in history.faults), default=0)
    for _, time, (call, outcome) in history.lines("end"):
        if (
            call in calm
            and outcome != "ok"
            and history.faults
            and time > last_began
            and not history.in_doubt(time)
        ):
            yield f"{call} failed though all was well"


def check_references(history):
    last = {process: words for process, _, words in history.lines("holding")}
    for process in history.events.keys() - history.killed:
        if last.get(process) != ["0", "0"]:
            yield f"{process} was left with these unended calls and live objects: {last.get(process)}"


def check(history):
    checks = (
        check_calls,
        check_order,
        check_directory,
        check_winners,
        check_recovery,
        check_references,
    )
    return [violation for one in checks for violation in one(history)]
