"""The session without Spark must take the calls that the real one takes."""

import inspect

import pytest

from aqe_audit.live.session.session import Session
from aqe_audit.live.worker.comparing import Comparing
from aqe_audit.live.worker.driver import Driver
from aqe_audit.live.worker.kept import KeptPlans
from tests.live.fake import FakeComparing, FakeDriver, FakeKept, FakeSession

PAIRS = {FakeSession: Session, FakeDriver: Driver, FakeComparing: Comparing, FakeKept: KeptPlans}
FOR_THE_TESTS = ("__init__", "_note", "_capture", "audit")


@pytest.mark.parametrize(("fake", "real"), PAIRS.items())
def test_each_method_has_the_parameters_of_the_real_one(fake, real):
    own = [
        n for n, each in vars(fake).items() if inspect.isfunction(each) and n not in FOR_THE_TESTS
    ]

    def parameters(owner):
        return {name: list(inspect.signature(getattr(owner, name)).parameters) for name in own}

    assert own and parameters(fake) == parameters(real)
