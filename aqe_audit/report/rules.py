"""What each rule means. `aqe-audit rules` and docs/rules.md are both made from this."""

from msgspec import Struct

from aqe_audit.report.model import Severity


class Rule(Struct, frozen=True):
    name: str
    severity: Severity
    summary: str
    meaning: str
    action: str
    is_fallback: bool = False
    """Its operators are native in the reference plan, and ran on Spark."""
    never_native: bool = False
    """Its operators ran on Spark, and no reference plan has them native."""
    about_cache: bool = False
    """Its causes are cached tables."""
    from_timing: bool = False
    """It can come and go with the noise, so no baseline holds it."""

    @property
    def holds_spark_operators(self) -> bool:
        return self.is_fallback or self.never_native


RULES = {
    rule.name: rule
    for rule in (
        Rule(
            "cache-stage-fallback",
            "error",
            "Operators fell back to Spark above a cached table.",
            "AQE wraps a cache scan in a TableCacheQueryStage and plans the rest of the query "
            "again, on a cold cache and on a warm one. An engine that doesn't accept that stage "
            "as an input leaves everything above it to Spark. A filter directly on the scan "
            "stays native, because AQE reuses it.",
            "Upgrade the engine: Comet 1.1 accepts the stage. On an earlier Comet, converting the "
            "stage or turning AQE off can give wrong results, so check either with --prove.",
            is_fallback=True,
            about_cache=True,
        ),
        Rule(
            "skew-split-fallback",
            "error",
            "Operators fell back to Spark at a join that AQE split for skew.",
            "AQE splits oversized partitions of a shuffled join. An engine that doesn't run the "
            "split join leaves it, its sorts and the operators above it to Spark. Small test "
            "data broadcasts and never skews, so use --stress to see this before production does.",
            "Remove the skew from the data, or turn the split off. That brings the skew back, so "
            "measure it with --time first.",
            is_fallback=True,
        ),
        Rule(
            "join-switch-fallback",
            "error",
            "Operators fell back to Spark at a join whose strategy changed.",
            "Once it knows the real size of a join's sides, AQE may pick another strategy, "
            "usually a broadcast. The engine ran the planned strategy but not the new one.",
            "Turn on the engine's version of the new strategy, or keep AQE from switching.",
            is_fallback=True,
        ),
        Rule(
            "empty-input-fallback",
            "warning",
            "Operators fell back to Spark, but every source beneath them is empty.",
            "AQE replaced an empty input with an empty relation that the engine doesn't read. "
            "No rows pass through these operators. If any input has rows, the finding is "
            "replan-fallback instead.",
            "Nothing is needed for speed. In a test, it means that the data doesn't test the "
            "query: give it rows that match.",
            is_fallback=True,
        ),
        Rule(
            "replan-fallback",
            "error",
            "Operators fell back to Spark when AQE planned again, for another cause.",
            "They are native in the reference plan and on Spark in the final one, and no cache "
            "stage, skew split or join switch explains it. Some engines do this on purpose, to "
            "save transitions.",
            "Read the engine's reason and the input of the lowest operator. Turning AQE "
            "off keeps the reference plan.",
            is_fallback=True,
        ),
        Rule(
            "never-native-cache",
            "warning",
            "Operators are planned on Spark from the start, because their input is a cache scan.",
            "The engine only converts operators whose input is native, and Spark's cache scan "
            "is not. The engine's own reason may blame something else.",
            "Turn on the engine's native cache, or let it convert Spark's cache scan. With a Comet "
            "before 1.1, upgrade first: its conversion can give wrong results.",
            never_native=True,
            about_cache=True,
        ),
        Rule(
            "never-native",
            "warning",
            "Operators are on Spark for another cause, or there is no reference plan to tell.",
            "The engine doesn't support the operator, or one of its expressions or types. The "
            "lowest operator of the chain is usually the one to look at. Without a reference "
            "plan, an operator that fell back looks just the same.",
            "Apply the remedy of its blocker, or accept it in a baseline so that only "
            "new operators on Spark fail the gate.",
            never_native=True,
        ),
        Rule(
            "cold-cache-rework",
            "warning",
            "The run on an empty cache shuffles or sorts where the run on a filled one doesn't.",
            "A cache's partitioning and order are only known once it is filled. AQE can drop "
            "the needless work mid-run; here it did not.",
            "Keep AQE on for the query, or fill the cache before the first query reads it.",
            about_cache=True,
        ),
        Rule(
            "missing-cache-stage",
            "warning",
            "An adaptive plan reads a cache without a cache stage.",
            "AQE doesn't recognise the scan as a cache, so it cannot use the cache's real "
            "partitioning or size, and keeps shuffles and sorts that it could drop.",
            "Use Spark 3.5 or later, with an engine whose cache scan AQE recognises "
            "(Comet 1.1 or later).",
            about_cache=True,
        ),
        Rule(
            "result-differs",
            "error",
            "The engine gives another answer than plain Spark.",
            "Under --against-spark it returned other rows, rows in an order that ORDER BY rules "
            "out, or rows where Spark raises an error. Only what the query leaves open is "
            "excused: random values, rounding errors, and the order of tied rows.",
            "Apply the proven setting, or change the query where the cause is. Send the example "
            "to the engine's authors.",
        ),
        Rule(
            "engine-fails",
            "error",
            "The query fails with the engine, and succeeds on plain Spark.",
            "Under --against-spark a query that fails is run on plain Spark, if it only reads. "
            "The finding quotes the innermost error, which holds the engine's own words.",
            "Apply the proven setting, or change the query where the cause is. Send the error "
            "and Spark's log to the engine's authors.",
        ),
        Rule(
            "unencrypted-files",
            "error",
            "Spark's I/O encryption is on, and the engine writes rows to disk without it.",
            "spark.io.encryption.enabled covers the files that Spark writes. Comet's native "
            "shuffle ignores it, and so do the spills of its sorts, aggregates and joins. Its JVM "
            "shuffle encrypts the final file, but not the temporary ones before it. Comet's cache "
            "format is encrypted. Gluten's shuffle ignores the setting too.",
            "Leave those operators to Spark, as aqe-audit does when it loads the engine. If the "
            "disks and the network are encrypted in another way, ignore the rule.",
        ),
        Rule(
            "slower-than-spark",
            "warning",
            "The query takes longer with the engine than on plain Spark.",
            "Under --against-spark --time it was slower by at least a tenth, and beyond the noise. "
            "Operators on Spark add conversions between rows and columns, and a fully native plan "
            "can be slower too. With a baseline it only fails the gate as an error.",
            "Remove its blockers, the costliest first. On little data the engine's fixed costs "
            "outweigh its gains, so measure on data of a realistic size.",
            from_timing=True,
        ),
        Rule(
            "cache-not-worth-it",
            "info",
            "Filling the cache takes longer than its reads save.",
            "Under --against-spark --time, the queries that read it were also timed without it. "
            "An engine reads Parquet quickly, and only the columns that a query needs, while a "
            "cache is filled with all of them.",
            "Remove the CACHE statement or the cache() call. Keep it if production reads it more "
            "often or from slower storage, or if its source changes while the job runs.",
            from_timing=True,
        ),
        Rule(
            "shuffle-downgrade",
            "info",
            "A native shuffle became the engine's JVM shuffle.",
            "The native shuffle needs a native input. Its input fell back to Spark, so the engine "
            "shuffles on the JVM. It still counts as native.",
            "Fix the fallback beneath it.",
        ),
        Rule(
            "jvm-expression",
            "info",
            "A native operator hands an expression back to the JVM.",
            "Comet 1.x keeps an operator native when it has no native code for one of its "
            "expressions, or none that always gives Spark's result, and runs that expression "
            "with Spark's own code. The verdict stays native, but the query can be slower than "
            "on plain Spark.",
            "Where the blocker names a setting, it turns on a native version whose results can "
            "differ: check them with --prove. Otherwise use another function.",
        ),
        Rule(
            "task-retries",
            "info",
            "Tasks or stages ran again.",
            "The plans are not affected, but timings of this run include the repeated work.",
            "Look for the first failure in Spark's log before you trust the timings.",
        ),
    )
}


def rule_named(name: str) -> Rule:
    """A saved report or a baseline may hold a rule from a later version."""
    action = "Upgrade aqe-audit: this version does not know the rule."
    return RULES.get(name) or Rule(name, "warning", "", "", action)
