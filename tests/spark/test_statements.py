"""The recording that tests/live/test_writes.py runs on is what Spark's parser gives."""

import pytest

from aqe_audit.live.builds import resolve
from aqe_audit.live.options import Options, silent
from tests.live.fake import RECORDED
from tests.statements import parsed


@pytest.mark.parametrize(
    ("spark", "comet"), [("3.5", "0.12.0"), ("4.0", "1.1.0"), ("4.1", "1.2.0")]
)
def test_the_recorded_statements_are_current(pool, spark, comet):
    session = pool.session(resolve(Options(spark=spark, engine=f"comet:{comet}"), silent))
    assert parsed(session) == RECORDED[spark]
