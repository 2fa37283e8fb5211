"""Secrets in the plans and errors that Spark really prints."""

from pathlib import Path

import pytest

from aqe_audit.formats import FORMATS
from tests.spark.workloads import SMALL

SETTINGS = {
    "spark.app.encryption.key": "Zq1-0123456789ab",
    "spark.app.passphrase": "Zq2-open-sesame",
    "spark.hadoop.fs.gs.auth.service.account.private.key": "Zq3-private",
    "spark.hadoop.fs.azure.sas.c.acct.blob.core.windows.net": "Zq4-signed",
}
SQL = "".join(f"SELECT concat(k, '${{{key}}}') FROM b;\n" for key in SETTINGS)
SQL += """
SET spark.sql.redaction.string.regex=Zq5-token[0-9]+;
SELECT concat(k, 'Zq5-token123') FROM b;
SELECT aes_encrypt(string(k), '${spark.app.encryption.key}', 'ECB') FROM b;
SELECT try_aes_decrypt(aes_encrypt(string(k), 'Zq6,named)by-nobody-else'),
  'Zq7-0123456789ab') FROM b;
SELECT assert_true(k IS NULL AND k > 0, concat(k, '${spark.app.passphrase}', 'Zq5-token4')) FROM b;
"""


@pytest.mark.parametrize(("spark", "engine"), [("3.5", "comet:0.12.0"), ("4.1", "comet:1.2.0")])
def test_no_format_shows_a_secret(shared_cli, spark, engine):
    Path("w.sql").write_text(SQL)
    words = [f"--conf={key}={value}" for key, value in (SMALL | SETTINGS).items()]
    words += [f"--format={name}:out.{name}" for name in FORMATS]
    words += ["--baseline=out.baseline", "--update-baseline", "--allow-incomplete"]
    done = shared_cli("run", "w.sql", "-v", "--spark", spark, "--engine", engine, *words)
    assert done.exit_code == 0, done.stderr
    outputs = {file.name: file.read_text() for file in Path().glob("out.*")}
    assert len(outputs) == len(FORMATS) + 1
    assert "aesEncrypt" in outputs["out.json"] and "concat(cast(" in outputs["out.json"]
    for text in (done.output, *outputs.values()):
        assert not [
            each
            for each in ("Zq1", "Zq2", "Zq3", "Zq4", "Zq5", "Zq6", "Zq7", "nobody", "0x5A71")
            if each in text
        ]
