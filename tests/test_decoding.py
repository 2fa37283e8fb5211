import pytest

from aqe_audit.decoding import decode
from aqe_audit.errors import AuditError
from aqe_audit.sources.streams import as_utf8

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
UNICODE += ["utf-32", "utf-32-le", "utf-32-be"]
TEXTS = {
    "ascii": "SELECT 1\n",
    "one accent": "SELECT 'é'",
    "punctuation": "-- Größe “5 €”\nSELECT 1\n",
    "late accent": "SELECT 1;\n" * 30_000 + "SELECT 'café'\n",
}


@pytest.mark.parametrize("encoding", [*UNICODE, "cp1252"])
@pytest.mark.parametrize("name", TEXTS)
def test_text_is_the_same_however_it_was_saved(name, encoding):
    text = TEXTS[name]
    for saved in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), text + "\0" * 999):
        assert decode(saved.encode(encoding), "q.sql") == text


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_cut_character_leaves_the_others_as_they_are(encoding):
    assert decode("SELECT 'café', '日".encode(encoding)[:-1], "q.sql") == "SELECT 'café', '\ufffd"


@pytest.mark.parametrize("encoding", UNICODE)
def test_a_stream_becomes_utf8_wherever_its_chunks_end(encoding):
    data = '{"Event": "é日"}\n'.encode(encoding)
    chunks = (data[at : at + 3] for at in range(0, len(data), 3))
    assert b"".join(as_utf8(chunks)).decode() == '{"Event": "é日"}\n'


def test_a_binary_file_is_refused():
    with pytest.raises(AuditError, match="not a text file"):
        decode(b"PAR1" + bytes(range(256)) * 4, "part.parquet")
