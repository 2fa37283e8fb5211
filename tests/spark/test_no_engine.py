"""Plain Spark."""

import psutil

from aqe_audit.live.options import Options
from tests.spark.cached_join import check_cold_and_warm
from tests.spark.workloads import SMALL, answer, cases

OPTIONS = Options(spark="3.5", engine="none", conf=SMALL)


def test_a_query_is_unchecked_with_its_operators_counted(spark):
    entry = spark.case(cases("comet-0.12-spark-3.5")["no-cache"])
    assert (entry.verdict, entry.complete, len(answer(entry)["on_spark"])) == ("unchecked", True, 4)


def test_a_cached_join_cold_and_warm(spark):
    check_cold_and_warm(spark)


def test_a_local_session_listens_on_loopback_only(spark):
    listening = [
        connection.laddr.ip
        for process in psutil.process_iter(["environ"])
        if (process.info["environ"] or {}).get("TMPDIR") == str(spark.session.scratch)
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert len(listening) >= 3
    assert all(address.endswith(("127.0.0.1", "::1")) for address in listening)
