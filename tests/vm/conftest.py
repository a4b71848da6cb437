"""Boots each guest that a selected test needs, two at a time. Retried tests share one more boot."""

import functools
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.interpreters import missing
from vm.guest import GUESTS
from vm.job import Job


def pytest_generate_tests(metafunc):
    marks = metafunc.definition.iter_markers("parametrize")
    if "guest" in metafunc.fixturenames and not any("guest" in mark.args[0] for mark in marks):
        metafunc.parametrize("guest", GUESTS)


@pytest.fixture(scope="session")
def boots(request, tmp_path_factory):
    items = (item for item in request.session.items if "boots" in item.fixturenames)
    # aarch64 sorts first, and takes longest.
    names = sorted({item.callspec.params["guest"] for item in items})
    jobs = [Job(GUESTS[name], tmp_path_factory.mktemp(f"{name}-")) for name in names]
    pool = ThreadPoolExecutor(2)
    yield {job.guest.name: (job, None if job.why_unavailable() else pool.submit(job.boot)) for job in jobs}
    pool.shutdown(cancel_futures=True)


@pytest.fixture(scope="session")
def second_boot(tmp_path_factory):
    @functools.cache
    def boot(name):
        job = Job(GUESTS[name], tmp_path_factory.mktemp(f"{name}-again-"))
        job.boot()
        return job

    return boot


@pytest.fixture
def job(request, guest, boots, second_boot) -> Job:
    job, boot = boots[guest]
    if not boot:
        missing(job.why_unavailable())
    if getattr(request.node, "execution_count", 1) > 1:
        return second_boot(guest)
    boot.result()
    return job
