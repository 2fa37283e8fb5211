"""Does a remedy that makes operators native also make the query faster?"""

from collections.abc import Iterator

from measure import Bench, Result

from aqe_audit.analysis.time import ratios
from aqe_audit.engines import remedies_for
from aqe_audit.formats import phrases
from aqe_audit.live.builds import resolve
from aqe_audit.live.experiments.measure import in_turns
from aqe_audit.live.experiments.variants import AS_RUN, Variant
from aqe_audit.live.options import Options, silent
from aqe_audit.live.session.query import Query
from aqe_audit.live.session.results import Runnable
from aqe_audit.live.session.session import Session
from aqe_audit.plan import Capture

ROWS = 1_000_000
CONF = {"spark.driver.memory": "3g", "spark.sql.shuffle.partitions": "4"}
_COLUMNS = f"id, id % 10 few, id * 7919 % {ROWS // 2} many, concat('name ', id % 1000) name"
TABLES = (
    f"CREATE TEMPORARY VIEW in_range AS SELECT {_COLUMNS} FROM range(0, {ROWS}, 1, 2)",
    "CREATE TABLE in_json USING json AS TABLE in_range",
    "CREATE TABLE in_csv USING csv AS TABLE in_range",
)
CASES = {"scan JSON": "in_json", "scan CSV": "in_csv", "source Range": "in_range"}
QUERIES = {
    "filter": "SELECT id + few, name FROM {} WHERE few > 2",
    "many groups": "SELECT many, sum(id), count(name) FROM {} GROUP BY many",
}


def remedies(bench: Bench) -> Iterator[Result]:
    """Each blocker's first remedy. The engine's table says that it only pays on heavy operators."""
    build = resolve(Options(spark="4.1", engine="comet:1.2.0", conf=CONF), silent)
    with Session(build, java_options=()) as session:
        for statement in TABLES:
            session.execute(statement)
        for case, table in CASES.items():
            remedy = remedies_for(case, build.engine, "1.2.0")[0]
            timings = {}
            for name, sql in QUERIES.items():
                query = Query(sql.format(table), Capture(name=name, source="benchmark"))
                own = Runnable(session, query)
                session.milliseconds(query)
                runs = {AS_RUN: own, Variant.of(remedy.settings): own.under(remedy.settings)}
                timings[name] = ratios.of_samples(*in_turns(runs).values())
            gains = timings["filter"].is_faster
            detail = "; ".join(f"{name}: {phrases.speed(each)}" for name, each in timings.items())
            setting = " ".join(remedy.settings)
            yield Result(f"`{setting}` speeds up a mere filter", gains, 0, "", detail)
