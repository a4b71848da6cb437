"""With few privileges or on a hardened host, sampling works or says exactly why not."""

import pytest
from support.product import TABLE_NOT_READY, Profile, names, only


def expect_sleeper(job, scenario) -> Profile:
    profile = Profile.parse(job.success(scenario).out)
    order = ["nap", "clock_nanosleep"]
    profile.expect_exact(lambda stack: only(stack, order) == order, despite=(TABLE_NOT_READY,))
    return profile


def expect_refusal(job, scenario, *phrases):
    outcome = job.outcome(scenario)
    assert (outcome.status, outcome.out) == (1, ""), outcome.err
    (message,) = outcome.err.splitlines()
    for phrase in phrases:
        assert phrase in message


@pytest.mark.statistical
def test_bpf_and_perfmon_suffice_for_ones_own_process(job):
    order = ["py_outer", "c_outer", "c_leaf"]
    profile = Profile.parse(job.success("own-process").out).through("c_leaf")
    profile = profile.where(lambda stack: TABLE_NOT_READY not in stack)
    profile.expect_exact(lambda stack: only(stack, order) == order, at_least=20)


def test_two_more_capabilities_suffice_for_another_users(job):
    expect_sleeper(job, "others-process")


def test_root_needs_no_kernel_addresses_no_tracefs_and_only_integrity_lockdown(job):
    assert "tracefs" not in job.read("mounts") and "debugfs" not in job.read("mounts")
    expect_sleeper(job, "hardened").expect_always(lambda stack: "do_nanosleep_[k]" not in names(stack))


def test_locked_memory_limits_only_5_10(job):
    if job.guest.kernel == "5.10":
        expect_refusal(job, "little-memlock", "locked memory is 64 KiB", "ulimit -l")
    else:
        expect_sleeper(job, "little-memlock")


@pytest.mark.parametrize(
    "scenario, phrases",
    [
        ("no-capabilities", ["lacks CAP_BPF and CAP_PERFMON", "sudo"]),
        ("no-perfmon", ["lacks CAP_PERFMON", "sudo"]),
        ("no-ptrace", ["cannot read the memory of process", "CAP_SYS_PTRACE"]),
        ("few-descriptors", ["16 open files", "ulimit -n"]),
        ("paranoid", ["perf_event_paranoid", "CAP_SYS_ADMIN"]),
        ("confidential", ["lockdown mode 'confidentiality'", "lockdown=integrity"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "refused",
)
def test_a_refusal_names_its_cause_and_remedy(job, scenario, phrases):
    expect_refusal(job, scenario, *phrases)
