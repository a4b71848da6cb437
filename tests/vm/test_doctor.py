"""doctor on every kernel, and the verifier's counts that it prints."""

import re

PROGRAMS = {
    "on_timer",
    "on_fork",
    "on_exec",
    "on_switch",
    "on_wakeup",
    "on_waking",
    "on_return",
    "list_threads",
}
HALF_THE_VERIFIERS_LIMIT = 500_000


def test_the_self_tests_pass(job):
    report = job.success("doctor").out
    assert re.search(rf"^kernel +{re.escape(job.guest.kernel)}\.", report, re.M)
    assert re.search(r"^ok +self-test in cpu mode: .* in Python 3\.11", report, re.M)
    assert re.search(r"^ok +self-test in wall mode", report, re.M)
    assert re.search(r"^ok +process \d+: .* in Python 3\.11", report, re.M)


def test_every_program_is_far_from_the_verifiers_limit(job, capsys):
    counts = {name: int(n) for name, n in re.findall(r"^  (\w+) +(\d+)$", job.success("doctor").out, re.M)}
    with capsys.disabled():
        print(f"\n{job.guest} verified {counts}")
    assert counts.keys() >= PROGRAMS
    assert max(counts.values()) <= HALF_THE_VERIFIERS_LIMIT


def test_a_failed_check_gives_its_remedy(job):
    outcome = job.outcome("doctor-confidential")
    assert outcome.status == 1
    assert re.search(r"^FAIL +lockdown: .*lockdown=integrity", outcome.out, re.M)
    assert re.search(r"^note +kernel symbols: .*kptr_restrict", outcome.out, re.M)
