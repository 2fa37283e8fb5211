"""A remedy that gave a wrong answer on real Comet says so wherever it is shown."""

import pytest

from aqe_audit.analysis import summarise
from aqe_audit.analysis.tuning.runs import candidates_of
from aqe_audit.engines import ENGINES, remedies_for
from aqe_audit.formats import terminal
from aqe_audit.plan import Environment
from tests.plans import group_by, report

COMET = ENGINES["comet"]
UPGRADE = "Upgrade to Comet 1.1 or later."
ZERO = "count() of a converted cache can return 0"


@pytest.mark.parametrize("version", ["0.9.0", "0.12.0", None])
def test_a_cache_stage_fallback_gets_the_upgrade_and_then_two_warnings(version):
    entry = group_by(environment=Environment("3.5.9", "comet", version))
    upgrade, *settings = entry.findings[0].remedies
    assert upgrade.advice == UPGRADE
    assert [(r.changes_results, ZERO in r.gives_up) for r in settings] == [(True, True)] * 2
    assert entry.blockers[0].remedies == (upgrade, *settings)
    text = " ".join(terminal.render(summarise(report(entry))).split())
    assert text.index(UPGRADE) < text.index("supportedOperatorList") < text.index(ZERO)


def test_so_does_a_cache_that_was_never_native():
    upgrade, convert = group_by("never").findings[0].remedies
    assert (upgrade.advice, convert.changes_results) == (UPGRADE, True)


def test_tune_only_gets_them_as_candidates_that_change_results():
    audited = report(group_by())
    candidates = candidates_of(audited, audited, COMET, {})
    assert [candidate.remedy.changes_results for candidate in candidates] == [True, True]


def test_the_rule_leads_with_the_upgrade(cli):
    text = " ".join(cli("rules", "cache-stage-fallback").stdout.split())
    assert text.index(UPGRADE) < text.index("supportedOperatorList")
    assert text.count(ZERO) == 2


@pytest.mark.parametrize(
    ("case", "version", "changes_results", "warning"),
    [
        ("scan Delta", "0.12.0", True, "returns 0"),
        ("scan Delta", None, True, "returns 0"),
        ("scan JSON", "0.12.0", True, "timestamp fails"),
        ("scan CSV", None, False, "timestamp fails"),
        ("source ExistingRDD", "0.12.0", True, "timestamp fails"),
    ],
)
def test_other_conversions_warn_only_before_1_1(case, version, changes_results, warning):
    remedy = remedies_for(case, COMET, version)[0]
    assert (remedy.changes_results, warning in remedy.gives_up) == (changes_results, True)
    assert not remedies_for(case, COMET, "1.1.0")[0].changes_results
