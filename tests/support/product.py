"""Runs the pyebpf under test, and reads what it writes."""

import contextlib
import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from support.sampling import Moves

ROOT = Path(__file__).resolve().parents[2]
WORKLOADS = ROOT / "tests/workloads"
PYEBPF = Path(os.environ.get("PYEBPF") or ROOT / "build/pyebpf")
# The build without sanitizers, for tests of limits that they would exceed.
PLAIN_PYEBPF = ROOT / "build/pyebpf"
# Whole-host runs see only what they start.
OWN_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc", "--kill-child")

# Seconds in which a recording must end. It is long enough for a busy machine, and too short for a hang.
PROMPT = 10

Stack = tuple[str, ...]
Test = Callable[[Stack], object]

TRUNCATED = "[truncated]"
NO_UNWIND_INFO = "[unknown: no unwind info]"
WRONG_UNWIND_INFO = "[unknown: wrong unwind info]"
CHAIN_BROKEN = "[unknown: Python frame chain broken]"
TABLE_NOT_READY = "[unknown: unwind table not ready]"
NOT_IN_MEMORY = {"[unknown: stack unreadable]", "[unknown: Python frames unreadable]"}


class WrongStack(Exception):
    """A stack that never existed. However rare, it is a bug, so tests/conftest.py never retries it."""


@dataclass(frozen=True)
class Profile:
    """Folded stacks, root first, with their values."""

    stacks: Counter[Stack]

    @classmethod
    def parse(cls, text: str) -> "Profile":
        stacks: Counter[Stack] = Counter()
        for line in text.splitlines():
            frames, _, value = line.rpartition(" ")
            stacks[tuple(frames.split(";"))] += int(value)
        return cls(stacks)

    @property
    def total(self) -> int:
        return sum(self.stacks.values())

    def where(self, test: Test) -> "Profile":
        return Profile(Counter({stack: value for stack, value in self.stacks.items() if test(stack)}))

    def through(self, name: str) -> "Profile":
        """The stacks that pass through a function of that name."""
        return self.where(lambda stack: name in names(stack))

    def expect_exact(
        self, test: Test, marked: float = 0.001, at_least: int = 100, despite: Stack = ()
    ) -> None:
        """No stack is wrong and unmarked, and at most the share `marked` is marked.

        The markers in `despite` are part of what the test expects: they excuse nothing, and are not counted.
        If the kernel has moved pages meanwhile, a tenth more may say that memory could not be read.
        """
        excused = self.where(lambda stack: set(markers(stack)) - set(despite))
        self.where(lambda stack: stack not in excused.stacks).expect_always(test, at_least=0)
        self._expect_enough(at_least)
        unread = excused.where(NOT_IN_MEMORY.intersection).total if Moves.pages() else 0
        allowed = marked * self.total + min(unread, self.total / 10)
        assert excused.total <= allowed, f"{excused.total} of {self.total} are marked:\n{excused}"

    def expect_always(self, test: Test, at_least: int = 100) -> None:
        """For what no marker excuses."""
        wrong = self.where(lambda stack: not test(stack))
        if wrong.stacks:
            raise WrongStack(f"{wrong.total} of {self.total} are wrong:\n{wrong}")
        self._expect_enough(at_least)

    def expect_share(self, test: Test, share: float, at_least: int = 100) -> None:
        """Where the time goes. The other stacks are not wrong, so this says nothing about exactness."""
        self._expect_enough(at_least)
        others = self.where(lambda stack: not test(stack))
        assert others.total <= (1 - share) * self.total, f"{others.total} of {self.total} differ:\n{others}"

    def _expect_enough(self, at_least: int) -> None:
        assert self.total >= at_least, f"only {self.total} of {at_least}:\n{self}"

    def __str__(self) -> str:
        return "\n".join(f"{value} {';'.join(stack)}" for stack, value in self.stacks.most_common(6))


def names(stack: Stack) -> list[str]:
    return [frame.split(" (")[0] for frame in stack]


def python_frames(stack: Stack) -> list[tuple[str, str, int]]:
    matches = (re.fullmatch(r"(\S+) \((.*):(\d+)\)", frame) for frame in stack)
    return [(match[1], match[2], int(match[3])) for match in matches if match]


def functions(stack: Stack) -> list[str]:
    return [name for name, _, _ in python_frames(stack)]


def only(stack: Stack, wanted: Sequence[str]) -> list[str]:
    """The frames that have one of these names, in the stack's order."""
    return [name for name in names(stack) if name in wanted]


def run(*args: object, check: bool = True, prefix: Sequence[object] = (), **options):
    command = [str(word) for word in (*prefix, PYEBPF, *args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, **options)
    assert not check or done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stderr}"
    return done


def folded(capture: Path, *args: object) -> Profile:
    return Profile.parse(run("export", capture, "-f", "folded", *args).stdout)


def second_half(capture: Path) -> tuple[str, str]:
    """The option that leaves out the first half of a recording."""
    seconds = json.loads(run("report", capture, "--json").stdout)["duration_ns"] / 1e9
    return "--time", f"{seconds / 2:.3f},{seconds:.3f}"


@contextlib.contextmanager
def started(*command: object, **options) -> Iterator[subprocess.Popen]:
    """Starts a workload and waits for its first line, which it leaves in `.greeting`."""
    words = [str(word) for word in command]
    with subprocess.Popen(
        words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, **options
    ) as child:
        try:
            child.greeting = child.stdout.readline()
            assert child.greeting, f"{words} ended before it was ready"
            yield child
        finally:
            child.kill()


def record(capture: Path, *command: object, hz: int = 4999, flags: Sequence[object] = (), **options):
    """Records a command to its end."""
    return run("record", "-F", hz, "-o", capture, *flags, "--", *command, **options)


def until(condition: Callable[[], object], what: str) -> None:
    """The time limit only turns a hang into a failure."""
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def cpu_time(pid: int) -> float:
    # The clock that clock_getcpuclockid() gives.
    return time.clock_gettime(~pid << 3 | 2)


def let_run(pid: int, seconds: float) -> None:
    """Waits until a process has had so much more CPU time, however busy the machine is."""
    end = cpu_time(pid) + seconds
    until(lambda: cpu_time(pid) >= end, f"process {pid} to run for {seconds} s")


def let_settle(pid: int) -> None:
    """Waits until every thread of a process sleeps, and stays asleep. A greeting comes a moment before."""

    def has_settled():
        before = cpu_time(pid)
        time.sleep(0.05)
        states = {
            path.read_text().rpartition(") ")[2][0] for path in Path(f"/proc/{pid}/task").glob("*/stat")
        }
        return states == {"S"} and cpu_time(pid) == before

    until(has_settled, f"process {pid} to sleep")


@contextlib.contextmanager
def recording(capture: Path, pid: int, hz: int = 999, flags: Sequence[object] = ()) -> Iterator[None]:
    """Samples a process for as long as the block lasts."""
    capture.unlink(missing_ok=True)
    words = [str(word) for word in (PYEBPF, "record", "-p", pid, "-F", hz, "-o", capture, *flags)]
    with subprocess.Popen(words) as recorder:
        try:
            until(lambda: capture.exists() or recorder.poll() is not None, "sampling to begin")
            yield
            recorder.terminate()
            assert recorder.wait(120) == 0
        finally:
            recorder.kill()


@contextlib.contextmanager
def controlled(
    capture: Path, pids: Sequence[int], flags: Sequence[object] = ()
) -> Iterator[subprocess.Popen]:
    """Like recording(), but the block begins only once BPF knows the processes. The end must be prompt."""
    chosen = ",".join(map(str, pids))
    with started(PYEBPF, "record", "--controlled", "-p", chosen, "-o", capture, *flags) as recorder:
        yield recorder
        recorder.stdin.close()
        assert recorder.wait(PROMPT) == 0


def record_while_stopped(capture: Path, child: subprocess.Popen, flags: Sequence[object]) -> str:
    """Lets a workload run to its end, and returns what it printed. The recorder is stopped meanwhile, so
    code that runs for the first time has no unwind table, and each sample of it needs a copy of the stack."""
    with controlled(capture, [child.pid], ("--ring-size", 65536, *flags)) as recorder:
        recorder.send_signal(signal.SIGSTOP)
        printed, _ = child.communicate("\n")
        recorder.send_signal(signal.SIGCONT)
    return printed


def report_of(capture: Path, *flags: object) -> dict:
    return json.loads(run("report", capture, "--json", *flags).stdout)


def record_running(
    capture: Path, pid: int, seconds: float, hz: int = 999, flags: Sequence[object] = ()
) -> None:
    """Records a process until it has had so much CPU time. With -d, a busy machine would cost samples."""
    # The ring holds the stack copies of all that time, however long the recorder waits for a CPU.
    with recording(capture, pid, hz, ("--ring-size", 65536, *flags)):
        let_run(pid, seconds)


def witnessed(line: str) -> list[tuple[str, str, int]]:
    """A chain as tests/workloads/witness.py prints it."""
    return [tuple(frame) for frame in json.loads(line)]


def markers(stack: Stack) -> list[str]:
    """The frames by which a stack admits that it is incomplete."""
    return [frame for frame in stack if frame.startswith(("[unknown:", TRUNCATED))]


def is_whole(stack: Stack) -> bool:
    return not markers(stack)
