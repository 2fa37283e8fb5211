"""The search, on simulated jobs whose best settings are known."""

import random
from dataclasses import dataclass, field

import pytest
from msgspec.structs import replace

from aqe_audit.analysis.tuning.runs import Candidate, QueryInRun, Run
from aqe_audit.analysis.tuning.search import Search
from aqe_audit.report import Remedy
from aqe_audit.report.tuning import Output

START_UP_MS = 8_000


def on(*keys):
    return dict.fromkeys(keys, "true")


@dataclass
class Job:
    """`effects` has, for each setting, the factor by which it changes each query's time."""

    effects: dict
    queries: dict = field(
        default_factory=lambda: {"load": 16e3, "merge": 24e3, "daily": 9e3, "campaigns": 5e3}
    )
    on_spark: float = 1.0
    noise: float = 0
    seed: int = 0
    alternatives: tuple = ()
    changes_results: tuple = ()

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def time(self, query, settings):
        ms = self.queries[query] * (self.on_spark if settings is None else 1)
        for key in settings or ():
            ms *= self.effects.get(key, {}).get(query, 1)
        return ms

    def true_ms(self, settings):
        return START_UP_MS + sum(self.time(query, settings) for query in self.queries)

    def output(self, settings):
        return Output(target="gold", same=True)

    def error(self, query, settings):
        return None

    def run(self, step):
        settings = step.settings
        load = self.random.lognormvariate(0, self.noise)

        def noisy(ms):
            return ms * load * self.random.lognormvariate(0, self.noise / 2)

        queries = {}
        for name in self.queries:
            plan = {key for key in settings or () if name in self.effects.get(key, ())}
            error = self.error(name, settings)
            queries[name] = QueryInRun(name, noisy(self.time(name, settings)), plan, error)
            if error:
                break
        wall_ms = round(noisy(START_UP_MS) + sum(query.ms for query in queries.values()))
        outputs = (self.output(settings),) if step.reads_outputs and settings is not None else ()
        return Run(
            step, wall_ms, queries, error and "It exited with 1.", self.candidates(), outputs
        )

    def candidates(self):
        return tuple(
            Candidate(
                Remedy(settings=on(key), changes_results=key in self.changes_results),
                frozenset(effect),
                sum(self.queries[query] for query in effect),
                "one blocker" if key in self.alternatives else key,
                cannot_spill=key == "hash-join",
            )
            for key, effect in self.effects.items()
        )


def tuned(job, most_runs=12, stop_after=None, **options):
    search = Search(most_runs, **options)
    while len(search.runs) != stop_after and (step := search.next_step()):
        search.record(job.run(step))
    return search.result(), [run.step.settings for run in search.runs]


LAKEHOUSE = {
    "writer": {"load": 0.7, "merge": 0.65, "campaigns": 1},
    "json": {"load": 1.15, "merge": 1.05},
    "cache": {"daily": 0.5},
    "merge-rows": {"merge": 1},
}


class Noisy(Job):
    """Its first run is slow, and one run in twenty takes 1.7 times as long."""

    def run(self, step):
        run = super().run(step)
        slower = 1.7 if step.purpose == "warm-up" or self.random.random() < 0.05 else 1
        slower *= self.random.lognormvariate(0, 0.1)
        queries = {key: replace(query, ms=query.ms * slower) for key, query in run.queries.items()}
        return replace(run, wall_ms=round(run.wall_ms * slower), queries=queries)


USELESS = {key: dict.fromkeys(effect, 1) for key, effect in LAKEHOUSE.items()}
# With the start-up, plain Spark then takes 1.5 times as long.
ONE_AND_A_HALF = (1.5 * 62 - 8) / 54


@pytest.mark.parametrize("effects", [{}, USELESS])
def test_in_twelve_noisy_runs_a_gain_is_seldom_invented_and_a_large_one_mostly_found(effects):
    def share_of_faster(on_spark):
        jobs = (Noisy(effects, on_spark=on_spark, seed=seed) for seed in range(400))
        return sum(tuned(job)[0].verdict == "faster" for job in jobs) / 400

    assert share_of_faster(1) <= 0.05
    assert share_of_faster(ONE_AND_A_HALF) >= 0.75


def test_the_interval_holds_the_true_ratio_of_what_was_chosen():
    held = 0
    for seed in range(200):
        result, _ = tuned(job := Noisy(LAKEHOUSE, seed=seed))
        chosen = {key: "true" for remedy in result.candidate for key in remedy.settings}
        held += result.ratio.low <= job.true_ms(None) / job.true_ms(chosen) <= result.ratio.high
    assert held >= 185


def test_it_keeps_what_pays_and_confirms_it_in_turns_with_plain_spark():
    result, runs = tuned(Job(LAKEHOUSE))
    best = on("writer", "cache")
    assert (result.verdict, result.settings, result.ratio.value) == ("faster", best, 1.4)
    assert (result.spark_ms, result.stock_ms, result.tuned_ms) == (62_000, 62_000, 44_300)
    assert (runs[:3], runs[5:]) == ([None, None, {}], [best, None, best, None, best])
    assert (len(result.spark_samples), len(result.confirming_samples)) == (3, 3)


def test_a_slow_first_run_is_no_gain():
    class Cold(Job):
        def run(self, step):
            run = super().run(step)
            return replace(run, wall_ms=run.wall_ms * (2 if step.purpose == "warm-up" else 1))

    result, _ = tuned(Cold({}))
    assert (result.verdict, result.ratio.value) == ("no-gain", 1)


def test_unclear_says_how_many_runs_settle_it():
    unclear = []
    for seed in range(100):
        result, runs = tuned(Job({}, on_spark=1.2, noise=0.1, seed=seed))
        if result.verdict == "unclear" and result.more_runs < 40:
            longer = Job({}, on_spark=1.2, noise=0.1, seed=seed)
            unclear.append(tuned(longer, len(runs) + result.more_runs)[0].verdict == "unclear")
    assert len(unclear) > 20 and sum(unclear) < len(unclear) / 2


def test_a_command_that_is_nearly_all_start_up_stops_after_one_comparison():
    result, runs = tuned(Job({}, queries={"load": 500}, noise=0.1))
    assert (result.verdict, runs) == ("no-gain", [None, None, {}, {}])


def test_the_costliest_goes_first_and_an_independent_one_shares_its_run():
    result, runs = tuned(Job(LAKEHOUSE))
    assert runs[3] == on("writer", "cache")
    assert result.trials[2].note == (
        "writer: 3 queries went from 45.0 s to 31.8 s. cache: 1 query went from 9.0 s to 4.5 s."
    )


def test_a_loss_is_not_hidden_by_a_gain_in_the_same_run():
    result, runs = tuned(Job({"good": {"merge": 0.4}, "bad": {"load": 1.2}}))
    assert runs[3] == on("good", "bad")
    assert result.settings == on("good")


@pytest.mark.parametrize("order", [("convert", "format"), ("format", "convert")])
def test_of_two_remedies_for_one_blocker_only_the_faster_stays(order):
    effects = {"convert": {"merge": 0.8}, "format": {"merge": 0.5}}
    result, _ = tuned(Job({key: effects[key] for key in order}, alternatives=order))
    assert result.settings == on("format")


def test_a_slow_minute_of_the_machine_is_not_held_against_a_setting():
    class Busy(Job):
        def run(self, step):
            run = super().run(step)
            slow = 1.6 if step.purpose == "screening" and step.settings else 1
            queries = {key: replace(q, ms=q.ms * slow) for key, q in run.queries.items()}
            return replace(run, wall_ms=round(run.wall_ms * slow), queries=queries)

    assert tuned(Busy({"good": {"merge": 0.7}}))[0].settings == on("good")


def test_a_burst_of_load_at_start_up_does_not_hide_a_gain():
    class Burst(Job):
        def run(self, step):
            run = super().run(step)
            return replace(run, wall_ms=run.wall_ms + 20_000 * (step.settings == {}))

    job = Burst({"good": {"merge": 0.5}}, queries={"merge": 10e3})
    assert tuned(job)[0].settings == on("good")


def test_under_noise_it_ends_near_the_best():
    best, near = Job(LAKEHOUSE).true_ms(on("writer", "cache")), 0
    for seed in range(100):
        job = Job(LAKEHOUSE, noise=0.08, seed=seed)
        result, runs = tuned(job)
        assert len(runs) <= 12
        chosen = {key: "true" for remedy in result.candidate for key in remedy.settings}
        near += job.true_ms(chosen) <= 1.1 * best
    assert near >= 95


def test_settings_that_do_not_catch_up_with_plain_spark_are_not_recommended():
    result, _ = tuned(Job({"good": {"daily": 0.5}}, on_spark=0.6))
    assert (result.verdict, result.settings, result.engine_helps) == ("no-gain", {}, False)


def test_a_fast_stock_engine_needs_no_settings_and_few_runs():
    result, runs = tuned(Job({}, on_spark=2))
    assert (result.settings, result.engine_helps, result.conclusive) == ({}, True, True)
    assert len(runs) == 8


def test_a_crash_is_blamed_on_its_querys_setting_and_the_other_gets_another_run():
    class Crashing(Job):
        def error(self, query, settings):
            return "out of bounds" if query == "merge" and "bad" in (settings or ()) else None

    result, runs = tuned(Crashing({"bad": {"merge": 0.1}, "good": {"daily": 0.1}}))
    assert runs[3:5] == [on("bad", "good"), on("good")]
    assert result.settings == on("good")
    assert result.trials[2].outcome == "failed"
    assert result.trials[2].note == "merge failed: out of bounds bad: left out."


def test_after_a_crash_in_no_ones_query_each_runs_alone():
    class Crashing(Job):
        def error(self, query, settings):
            return "killed" if query == "load" and "bad" in (settings or ()) else None

    result, runs = tuned(Crashing({"bad": {"merge": 0.1}, "good": {"daily": 0.1}}), 16)
    assert runs[3:6] == [on("bad", "good"), on("bad"), on("good")]
    assert result.settings == on("good")


def test_a_winner_that_fails_once_is_not_recommended():
    class Flaky(Job):
        count = 0

        def error(self, query, settings):
            is_flaky = query == "merge" and "flaky" in (settings or ())
            self.count += is_flaky
            return "crashed" if is_flaky and self.count == 2 else None

    job = Flaky({"good": {"load": 0.5, "merge": 0.5}, "flaky": {"merge": 0.3}})
    assert tuned(job, 16)[0].settings == on("good")


def test_a_setting_that_writes_other_values_is_left_out_however_fast():
    class Lossy(Job):
        def output(self, settings):
            return Output(target="gold", same="lossy" not in settings, note="has other values")

    result, _ = tuned(Lossy({"lossy": {"merge": 0.01}}, on_spark=2))
    assert (result.verdict, result.settings, result.outputs[0].same) == ("faster", {}, True)
    assert result.trials[2].outcome == "rows-differ"
    assert "gold has other values." in result.trials[2].note


def test_if_every_set_differs_plain_spark_runs_last_and_leaves_its_own_values():
    class Wrong(Job):
        def output(self, settings):
            return Output(target="gold", same=False)

    result, runs = tuned(Wrong({"good": {"merge": 0.5}}, on_spark=2))
    assert runs[3:] == [on("good"), on("good"), {}, None]
    assert (result.verdict, result.ratio, result.settings) == ("differs", None, {})


def test_an_engine_that_fails_is_the_verdict():
    class Failing(Job):
        def error(self, query, settings):
            return None if settings is None else "out of memory"

    result, runs = tuned(Failing(LAKEHOUSE))
    assert (result.verdict, runs) == ("fails", [None, None, {}, None])


@pytest.mark.parametrize(("allowed", "verdict"), [(False, "unclear"), (True, "faster")])
def test_an_output_that_was_not_compared_prevents_faster(allowed, verdict):
    class Unread(Job):
        def output(self, settings):
            return Output(target="a JDBC table")

    result, _ = tuned(Unread({}, on_spark=2), allow_incomplete=allowed)
    assert (result.verdict, result.more_runs) == (verdict, None)


def test_a_command_that_fails_on_plain_spark_runs_once():
    class Broken(Job):
        def error(self, query, settings):
            return "no such table"

    result, runs = tuned(Broken(LAKEHOUSE))
    assert (runs, result.spark_ms, result.trials[0].outcome) == ([None], None, "failed")


@pytest.mark.parametrize("key", ["inexact", "hash-join"])
def test_what_can_change_results_or_cannot_spill_is_only_tried_when_asked_for(key):
    job = Job({key: {"merge": 0.2}}, changes_results=("inexact",))
    result, runs = tuned(job)
    assert not any(runs)
    assert [remedy.settings for remedy in result.untried] == [on(key)]
    result, _ = tuned(job, tries=[on(key)])
    assert (result.settings, result.untried) == (on(key), ())


def test_a_setting_asked_for_is_judged_by_all_queries_if_it_changes_no_plan():
    class Batches(Job):
        def time(self, query, settings):
            return self.queries[query] * (0.7 if settings else 1)

    assert tuned(Batches({}), tries=[{"batch": "9"}])[0].settings == {"batch": "9"}


def test_a_setting_asked_for_can_mend_a_stock_engine_that_fails():
    class Mended(Job):
        def error(self, query, settings):
            return "out of memory" if settings == {} else None

    result, _ = tuned(Mended({"memory": {"merge": 0.5}}), tries=[on("memory")])
    assert (result.settings, result.stock_ms) == (on("memory"), None)


def test_the_users_own_settings_are_not_overridden():
    result, runs = tuned(Job(LAKEHOUSE, on_spark=1.5), fixed={"writer"})
    assert not any("writer" in (settings or ()) for settings in runs)
    assert result.settings == on("cache")


@pytest.mark.parametrize("stop_after", range(10))
def test_when_interrupted_it_advises_nothing_that_was_not_confirmed(stop_after):
    result, _ = tuned(Job(LAKEHOUSE), stop_after=stop_after)
    assert (result.verdict, result.settings) == ("unclear", {})


@pytest.mark.parametrize("most_runs", [4, 5, 7, 30])
def test_it_keeps_to_the_number_of_runs(most_runs):
    result, runs = tuned(Job(LAKEHOUSE, noise=0.02), most_runs)
    assert len(runs) <= most_runs
    assert result.ratio is not None
    tried = {key for settings in runs for key in settings or ()}
    assert tried | {key for remedy in result.untried for key in remedy.settings} == set(LAKEHOUSE)
