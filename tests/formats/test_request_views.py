"""The page and pprof on a recording of requests() in tests/fixtures/shop.py."""

import shutil
from pathlib import Path

import pytest
from fixtures.released import FIXTURES
from formats.planted import as_json, export, run
from formats.test_consumers import pprof_top
from support.page import Page, in_both_browsers


@pytest.fixture
def served(tmp_path: Path) -> Path:
    return Path(shutil.copy(FIXTURES / "format-2-requests/requests.data", tmp_path))


def test_the_slow_tenant_leads_the_report(served: Path) -> None:
    report = as_json("report", served)
    assert [row["name"] for row in report["requests"]] == ["checkout", "browse"]
    tenants = {row["name"]: row["p50_ns"] / 1e6 for row in report["requests_by"]["tenant"] if row["name"]}
    assert tenants == pytest.approx({"acme": 80, "zeta": 5}, rel=0.2)
    assert run("report", served).stdout.partition("by tenant")[2].splitlines()[2].count(" acme ") == 1


def test_filters_that_keep_nothing_say_why(served: Path, shop: Path) -> None:
    assert "No request passes the filters" in run("report", served, "--endpoint", "tenantt=acme").stdout
    assert "record with --requests" in run("report", shop, "--slower-than", "1s", status=1).stderr
    assert "such as 250ms" in run("report", served, "--slower-than", 250, status=2).stderr
    assert "given twice" in run("report", served, "--endpoint=a", "--endpoint=b", status=2).stderr


@in_both_browsers
def test_the_page_has_the_reports_endpoints_and_filters(page: Page, served: Path) -> None:
    report, slow = as_json("report", served), as_json("report", served, "--slower-than", "50ms")
    page.open(export(served, "x.html"))
    page.press("7")
    assert page.table("Endpoint", "Count", scope="#endpoint-rows") == [
        (row["name"], str(row["count"])) for row in report["requests"]
    ]
    assert page.table("Function", scope="#cause-rows")[0] == ("checkout",)
    page.click("#endpoint-rows button", "browse")
    page.press("3")
    functions = {name for (name,) in page.table("Function")}
    assert "price" in functions and "checkout" not in functions
    page.choose("endpoint", "All endpoints")
    page.drag(0.99, 0.8, "#histogram")
    assert page.text("#latencies").startswith(f"{slow['requests'][0]['count']} requests of ")
    functions = {name for (name,) in page.table("Function")}
    assert "checkout" in functions and "price" not in functions


@pytest.mark.full
def test_pprof_has_the_labels(served: Path) -> None:
    path = export(served, "x.pprof")
    for label in ("endpoint=browse", "tenant=acme"):
        total = pprof_top(path, "-unit=ns", "-sample_index=wall", f"-tagfocus={label}")["requests"][1]
        pattern = label.removeprefix("endpoint=")
        assert total == pytest.approx(as_json("report", served, "--endpoint", pattern)["time_ns"], abs=1)
