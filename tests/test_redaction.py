import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from aqe_audit.analysis import Collector, summarise
from aqe_audit.cli.gating import Gate
from aqe_audit.formats import FORMATS
from aqe_audit.live.builds.cache import new_log
from aqe_audit.plan import Capture, Environment, Node, Site
from aqe_audit.redaction import SECRETS
from aqe_audit.report import Report
from aqe_audit.settings import Settings
from tests.sources import logs

SECRET = "Xq7hunter22z"
AES_KEY = "Xq7,hunter)22z9!"
AES_HEX = AES_KEY.encode().hex().upper()
TEXT_PATTERN = "spark.sql.redaction.string.regex"


@pytest.mark.parametrize(
    ("known", "text", "shown"),
    [
        ({"fs.s3a.access.key": "AKIA1234", "a.token": "true"}, "AKIA1234, true", "***, true"),
        ({"url": "jdbc:x://me:pa55word@db"}, "denied: pa55word", "denied: ***"),
        ({"sql": "OPTIONS (password 'open sesame')"}, "open sesame!", "***!"),
        ({"spark.sql.catalog.c.credential": "id:s3cr3t"}, "for id:s3cr3t", "for ***"),
        ({"spark.db.pwd": SECRET}, f"(a#1 = {SECRET})", "(a#1 = ***)"),
        ({"spark.executorEnv.PWD": "/home/a"}, "/home/a/job.py", "/home/a/job.py"),
        ({"spark.redaction.regex": "(?i)pepper", "my.Pepper": SECRET}, SECRET, "***"),
        ({"spark.redaction.regex": "pepper"}, "[pepper=abc, salt=d]", "[pepper=***, salt=d]"),
        ({"spark.redaction.regex": "*********(redacted)"}, "a=b", "a=b"),
        ({"a.secret": "key-1234"}, "aes(c#1, 0x6B65792D31323334)", "aes(c#1, 0x***)"),
        ({"a.secret": SECRET}, "[EqualTo(a,Xq7hun..., Read", "[EqualTo(a,***..., Read"),
        ({"a.secret": SECRET}, "load Xq7hunte…", "load ***…"),
        ({"a.secret": "p@ss/w0rd"}, "https://h/?x=p%40ss%2Fw0rd", "https://h/?x=***"),
        ({"a.secret": "line one\n  line 2"}, "bad: line one line 2", "bad: ***"),
        ({"a.secret": "orders2026!"}, "write to orders", "write to orders"),
        ({"a.password": "spark"}, "(a#1 = spark)", "(a#1 = ***)"),
        ({"a.password": "spark"}, "spark.sql.x, spark_catalog, --spark, /opt/spark/a.py", None),
        ({}, "jdbc:sqlserver://h;uid=me;PWD=abc;x=1", "jdbc:sqlserver://h;uid=me;PWD=***;x=1"),
        ({}, "mongodb://me:p@ss@host/db", "mongodb://host/db"),
        ({}, "s3a://AKIA:ab/cd@bucket/x", "s3a://bucket/x"),
        ({}, "Location: [s3a://AKIA:abcd..., x", "Location: [s3a://..., x"),
        ({}, "jdbc:oracle:thin:scott/tiger@db:1521", "jdbc:oracle:thin:db:1521"),
        ({}, "Map(password -> abc, user -> me)", "Map(password -> ***, user -> me)"),
        ({}, '{"api_key": "abc"}', '{"api_key": ***}'),
        ({}, "hdfs://host:8020/mail/a@b and abfss://box@account/x", None),
        ({}, "No column 'token'. Did you mean 'taken'?", None),
        ({"spark.app.passphrase": SECRET}, SECRET, "***"),
        ({"spark.hadoop.fs.gs.auth.service.account.private.key": SECRET}, SECRET, "***"),
        ({"spark.hadoop.fs.azure.sas.c.acct.blob.core.windows.net": SECRET}, SECRET, "***"),
        ({"spark.app.encryption.key": SECRET}, SECRET, "***"),
        ({"spark.app.db_pass": SECRET}, SECRET, "***"),
        ({"spark.app.key": SECRET * 2}, SECRET * 2, "***"),
        ({"spark.app.join.key": "customer_account_id"}, "customer_account_id", None),
        ({"spark.io.encryption.keygen.algorithm": "HmacSHA1"}, "HmacSHA1", None),
        ({"spark.app.password.file": "/work/jobs"}, "/work/jobs/a.py", None),
        ({"spark.redaction.regex": r"\p{Lower}+\.name", "my.name": SECRET}, SECRET, "***"),
        ({"spark.sql.redaction.options.regex": "host"}, "[host=db1, a=b]", "[host=***, a=b]"),
        ({}, "https://a/b?sv=2022&sig=abc%3D&se=1", "https://a/b?sv=2022&sig=***&se=1"),
        ({TEXT_PATTERN: r"\d{3}-\d{4}"}, "(a#1 = 555-0199)", "(a#1 = ***)"),
        ({TEXT_PATTERN: r"\d{3}-\d{4}"}, "(a#1 = 555-01…", "(a#1 = ***…"),
        ({"spark.redaction.string.regex": r"\Qa.b\E(?<n>\p{Digit}+)"}, "a.b12 axb12", "*** axb12"),
        ({TEXT_PATTERN: "x*"}, "abc", None),
        (
            {},
            f"aesEncrypt, cast(f(a#1, 2) as binary), 0x{AES_HEX}, ECB",
            "aesEncrypt, cast(f(a#1, 2) as binary), ***, ECB",
        ),
        ({}, "aesDecrypt(a#1, 0x58713768…", "aesDecrypt(a#1, ***"),
        ({}, "AES_ENCRYPT (concat(a, ','), 'a,b)')", "AES_ENCRYPT (concat(a, ','), ***)"),
        ({}, "aes_encrypt(a, unhex(0011223344556677), GCM)#2", "aes_encrypt(a, ***, GCM)#2"),
        ({}, "aesEncrypt(a#1, cast(customer_key#2 as binary), GCM), aes_encrypt(a, k)", None),
        ({}, "aes_encrypt, skewness and some other functions, too", None),
    ],
)
def test_what_is_hidden(known, text, shown):
    SECRETS.learn(known)
    assert SECRETS.hide(text) == (shown or text) == SECRETS.hide(shown or text)


def planted(secret):
    """A query that fell back and one that failed, with the secret in every text."""

    def node(name, *children, detail=""):
        texts = {"reasons": (f"{secret} is not supported",), "hints": (secret,)}
        return Node(name, f"{detail}[{secret}#1], {'x' * 360} {secret * 3}", children, **texts)

    def plan(*names):
        filling = node("Project", node(f"Scan parquet {secret}"))
        cache = node(f"Scan In-memory table {secret}", node("InMemoryRelation", filling))
        udf = node("BatchEvalPython", cache, detail=f"[{secret}(a#1)#2], ")
        top = node("Union", udf, node(f"CometNativeScan parquet {secret}"))
        for name in names:
            top = node(name, top)
        return top

    capture = Capture(
        name=f"load {secret}",
        named=True,
        source=f"{secret}:7",
        initial=plan("CometFilter", "CometHashAggregate"),
        final=plan("Filter", "HashAggregate"),
        environment=Environment(f"3.5.9 {secret}", "comet", f"1.2.0 {secret}"),
        note=secret,
        application=secret,
        settings={"spark.my.password": secret},
        sites=(Site("expression", (secret.lower(),), f"{secret}:8"),),
    )
    return [capture, replace(capture, name=secret, outcome="failed", note=f"Denied: {secret}")]


def audit(captures, password, update=False):
    """The JSON report, with every format and the baseline left in the current folder."""
    SECRETS.forget()
    SECRETS.learn({"spark.my.password": password})
    collector = Collector()
    for capture in captures:
        collector.add(capture)
    formats = tuple(f"{name}:out.{name}" for name in FORMATS)
    chosen = Settings(format=formats, baseline="baseline.json", allow_incomplete=True)
    gate = Gate(chosen, {"verbose": True, "update_baseline": update})
    gate.finish(gate.judged(summarise(Report(queries=collector.entries()))))
    return msgspec.json.decode(Path("out.json").read_bytes(), type=Report)


def judged(report):
    entries = [
        (e.verdict, e.fingerprint, e.on_spark, [(f.rule, f.baselined) for f in e.findings])
        for e in report.queries
    ]
    blockers = [(b.kind, b.operators, [r.settings for r in b.remedies]) for b in report.blockers]
    return report.gate.exit_code, len(report.gate.notes), entries, blockers


@settings(max_examples=10, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.from_regex(r"Zq[0-9][A-Za-z0-9_+=%$-]{5,20}", fullmatch=True))
@example("Zq0000=0")
@example("Zq1_20261-ab")
def test_a_secret_in_every_field_reaches_no_output_and_changes_nothing(cli, capsys, secret):
    Path("baseline.json").unlink(missing_ok=True)
    captures = planted(secret)
    in_the_open = audit(captures, "", update=True)
    expected = judged(audit(captures, ""))
    assert secret in Path("baseline.json").read_text() and in_the_open.blockers
    assert judged(audit(captures, secret)) == expected
    capsys.readouterr()
    audit(captures, secret, update=True)
    assert judged(audit(captures, secret)) == expected
    outputs = [*capsys.readouterr(), *(file.read_text() for file in Path().glob("[ob]*.*"))]
    assert len(outputs) == len(FORMATS) + 3
    assert not [text for text in outputs if secret[:4].lower() in text.lower()]
    # The password has changed since the baseline was written.
    assert judged(audit(captures, "")) == expected


@pytest.mark.parametrize("word", ["spark", "comet", "native", "filter", "error", "load", "cache"])
def test_a_password_that_is_an_ordinary_word_changes_no_result(cli, word):
    captures = planted("sales")
    audit(captures, "", update=True)
    expected = audit(captures, "")
    hidden = audit(captures, word)
    assert judged(hidden) == judged(expected) and hidden.queries[0].environment.engine == "comet"
    audit(captures, word, update=True)
    assert judged(audit(captures, "")) == judged(expected)


def test_inspect_hides_what_other_processes_read(cli, tmp_path):
    for number in range(16):
        plan = logs.node("CometFilter", logs.chain(logs.SCAN), detail=f"(a#1 = {number}{SECRET})")
        known = logs.COMET | {"my.pwd": f"{number}{SECRET}"}
        log = logs.log(logs.query(0, f"q{number}", plan, plan), settings=known)
        logs.write(tmp_path / "logs" / f"app-{number}", log)
    result = cli("inspect", "logs", "--format", "json")
    assert len(json.loads(result.stdout)["queries"]) == 16 and SECRET not in result.output


@pytest.mark.parametrize("command", [["inspect"], ["compare", "plan.txt"]])
def test_a_pasted_plan_is_redacted(cli, command):
    scan = f"Scan JDBCRelation(jdbc:x://me:{SECRET}@db/t?password={SECRET}) [a#1]"
    Path("plan.txt").write_text(f"== Physical Plan ==\nCometFilter [a#1]\n+- {scan}\n")
    result = cli(*command, "plan.txt", "--format", "json")
    assert json.loads(result.stdout) and SECRET not in result.output


def inspected(cli, detail, known=(), *words, name="q"):
    plan = logs.node("Filter", logs.chain(logs.SCAN), detail=detail)
    logs.write(
        Path("app"), logs.log(logs.query(0, name, plan, plan), settings=logs.COMET | dict(known))
    )
    SECRETS.forget()
    result = cli("inspect", "app", "--format", "json", *words)
    return result, json.loads(result.stdout)["queries"][0]


def test_the_key_of_aes_is_hidden_though_no_setting_names_it(cli):
    detail = f"aesEncrypt(a#1, 0x{AES_HEX}, ECB) AS aes_encrypt(a, {AES_KEY}, ECB)#2"
    result, _ = inspected(cli, detail)
    assert "ECB" in result.output
    assert not [part for part in ("Xq7", "hunter", "22z9", AES_HEX[:8]) if part in result.output]


def test_the_environment_and_the_command_line_are_searched_for_secrets(cli, monkeypatch):
    variables = {
        "DB_PASSWORD": "first-hidden",
        "DB_URL": "postgres://me:second-hidden@db/x",
        "MY_PEPPER": "third-hidden",
        "SECRET_NAME": "orders",
        "MAX_TOKENS": "4096",
        "PWD": "/work",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    words = "aqe-audit --table tokens=orders -- --no-token --password fourth-hidden"
    monkeypatch.setattr("sys.argv", words.split())
    detail = "first-hidden second-hidden third-hidden fourth-hidden orders 4096 /work"
    _, query = inspected(cli, detail, {"spark.redaction.regex": "PEPPER"})
    assert query["plans"]["final"][1]["detail"] == "*** *** *** *** orders 4096 /work"


@pytest.mark.parametrize("pattern", ["*********(redacted)", r"\p{javaLowerCase}+"])
def test_no_detail_is_shown_if_the_users_pattern_cannot_be_applied(cli, pattern):
    result, query = inspected(cli, f"(a#1 = {SECRET})", {TEXT_PATTERN: pattern})
    assert SECRET not in result.output and query["plans"]["final"][1]["name"] == "Filter"


@pytest.mark.parametrize("name", ["load 2026", "collect at job.py:12"])
def test_a_pattern_that_matches_much_changes_no_match_with_a_baseline(cli, name):
    known, baseline = {TEXT_PATTERN: r"[\da-f]+"}, ("--baseline", "base.json")
    _, plain = inspected(cli, "(a#1 = 5)", name=name)
    inspected(cli, "(a#1 = 5)", known, *baseline, "--update-baseline", name=name)
    for settings_now in (known, {}):
        result, query = inspected(cli, "(a#1 = 5)", settings_now, *baseline, name=name)
        assert (result.exit_code, query["baseline"]) == (0, "same")
        for field in ("verdict", "fingerprint", "environment", "source"):
            assert query[field] == plain[field]


def test_sparks_log_is_private_and_outside_the_cache_that_ci_uploads(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("AQE_AUDIT_CACHE", str(tmp_path / "cache"))
    log = new_log("spark")
    assert log.stat().st_mode & 0o077 == 0 and not (tmp_path / "cache").exists()
