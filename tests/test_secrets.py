import os
import traceback

import pytest

from pyplyne import secrets


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss/w0rd@host:5432/db", "postgresql://me:***@host:5432/db"),
        ("https://host/a.csv?X-Amz-Signature=abc&x=1", "https://host/a.csv?X-Amz-Signature=***&x=1"),
        ("host=db password=hunter2 user=me", "host=db password=*** user=me"),
        ('{"aws_secret_access_key": "abc"}', '{"aws_secret_access_key": "***"}'),
        ('param token = "abc"', 'param token = "***"'),
        ("http://host:8080/a@b", "http://host:8080/a@b"),
        ("summarize(tokens = count(), token=name)", "summarize(tokens = count(), token=name)"),
    ],
)
def test_a_secret_shows_by_its_place(text, shown):
    assert secrets.redact(text) == shown


def test_a_remembered_secret_is_masked_anywhere():
    secrets.remember_if_secret("API_TOKEN", "abcd1234efgh")
    secrets.remember_if_secret("TOKEN_FILE", "/etc/token")
    secrets.remember_if_secret("DB", "postgresql://postgres:postgres@host/db")
    assert secrets.redact("xabcd1234efgh /etc/token postgres") == "x*** /etc/token postgres"
    assert secrets.holds_secret(b"..abcd1234efgh..")
    assert secrets.holds_secret(b"\x80postgresql://me:unseen@host/db\x94")
    assert not secrets.holds_secret(b"postgres")


def test_the_start_of_a_secret_that_a_library_cut_short_is_masked():
    secrets.remember_if_secret("CREDENTIALS", "/home/ann/keys/main.json")
    assert secrets.redact('["/home/ann/keys/m…"] in /home/ann/a.csv...') == '["***…"] in /home/ann/a.csv...'


def test_an_exception_is_masked_with_all_that_it_prints():
    secrets.remember_if_secret("token", "abcd1234efgh")
    with pytest.raises(KeyError) as raised:
        try:
            os.stat("abcd1234efgh")
        except OSError as error:
            raise KeyError("abcd1234efgh") from ExceptionGroup("several", [error])
    secrets.redact_error(raised.value)
    shown = "".join(traceback.format_exception_only(raised.value))
    assert shown == "KeyError: '***'\n" and str(raised.value.__context__).endswith(": '***'")
