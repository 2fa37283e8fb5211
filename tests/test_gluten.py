"""Replay what the worker captured on real Gluten 1.7.0."""

import gzip

import msgspec
import pytest

from aqe_audit.analysis import audit_capture
from aqe_audit.live.session.captures import capture_of
from aqe_audit.live.worker.protocol import RecordedRun
from aqe_audit.plan import Capture
from tests.gluten import CAPTURES, CASES, check
from tests.sources import logs


@pytest.mark.parametrize("name", CASES)
def test_captured_case(name):
    (details,) = msgspec.json.decode(gzip.decompress(CAPTURES.read_bytes()))[name]["executions"]
    run = RecordedRun(logs.log(logs.heard(0, **details, asked=True), settings=logs.GLUTEN))
    check(name, audit_capture(capture_of(run, Capture(name=name, source="case"))))
