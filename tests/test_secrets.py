import os
import traceback

import pytest

from pyplyne import secrets


@pytest.fixture(autouse=True)
def _nothing_remembered(monkeypatch):
    monkeypatch.setattr(secrets, "_known", set())
    for name in ("_from_environment", "_in_use", "_irregular"):
        monkeypatch.setattr(secrets.urls, name, set())


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:p@ss/w0rd@host:5432/db", "postgresql://me:***@host:5432/db"),
        ("https://host/a.csv?X-Amz-Signature=abc&x=1", "https://host/a.csv?X-Amz-Signature=***&x=***"),
        ("can't read http://h/a?key=a.b&jwt=c==&e=: 404", "can't read http://h/a?key=***&jwt=***&e=: 404"),
        ("(https://h/a?abc#auth=d&e)", "(https://h/a?***#auth=***&***)"),
        ("https://h/a?YWJjZGVmZ2hpamtsbW5vcA==", "https://h/a?***"),
        ('http://h/a?q={"k": "v"}&n=1 failed', "http://h/a?q=***&n=*** failed"),
        ("url: /a.csv?key=abc (refused)", "url: /a.csv?key=*** (refused)"),
        ('base + "?key=abc" + "&auth=d"', 'base + "?key=***" + "&auth=***"'),
        ('f"http://h/{a}?k={env("K")}&d={day}&j=x"', 'f"http://h/{a}?k={env("K")}&d={day}&j=***"'),
        ("s3://b/part-?/k=1/#2.csv", "s3://b/part-?/k=1/#2.csv"),
        ("did you mean R&D=1? a&b==c (?P=x)", "did you mean R&D=1? a&b==c (?P=x)"),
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


@pytest.mark.parametrize(
    ("value", "text", "shown"),
    [
        ("EU", "no EU rows in https://eu.h/EU/EUROPE.csv", "no EU rows in https://eu.h/***/EUROPE.csv"),
        ("production", "out/production/a.csv", "out/production/a.csv"),
        ("a b/c+d\n", "http://h/a%20b%2Fc%2Bd/x http://h/va+b%2Fc%2Bd", "http://h/***/x http://h/v***"),
        ("Inner.Example", "http://inner.example/a", "http://***/a"),
        ("https", "https://h/a", "https://h/a"),
        ("https://h/T0/B1/", "https://h/T0/B1/a.csv", "https://***/a.csv"),
        ("postgresql://ann@db/x", 't in postgresql://ann@db/x: no role "ann"', 't in postgresql://***: no role "***"'),
        ("abcd1234efgh", '["http://h/abcd1234e…"]', '["http://h/***…"]'),
    ],
)
def test_what_came_from_the_environment_is_masked_in_urls_alone(value, text, shown):
    secrets.remember_variable("PLACE", value)
    assert secrets.redact(text) == secrets.redact(shown) == shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("https://h/Zk81q/a.csv", "https://h/***/a.csv"),
        ("https://h/v2acme-zk81qr/a.csv", "https://h/v2***/a.csv"),
        ("s3://ACME_ZK81QRT7/a.csv", "s3://***_***/a.csv"),
        ("acme in https://h/me/a.csv", "acme in https://h/me/a.csv"),
    ],
)
def test_so_is_a_part_that_was_cut_from_it(text, shown):
    secrets.remember_variable("PLACE", "id:acme-Zk81qrT7")
    assert secrets.redact(text) == shown


def test_a_url_with_spaces_and_quotes_is_masked_to_its_end():
    secrets.remember_variable("PLACE", "abcd")
    secrets.urls.remember_url(url := "http://h/my files/abcd?q=it's so&key=k")
    shown = secrets.redact(f"{url}: bad {url[8:].replace('abcd', '')!r}")
    assert shown == 'http://h/my files/***?q=***&key=***: bad "/my files/?q=***&key=***"'


def test_data_with_ordinary_urls_may_be_stored():
    secrets.remember_variable("REGION", "north")
    assert not secrets.holds_secret(b"north\0http://h/a?page=1\0north")
    assert secrets.holds_secret(b"\0http://h/north/a\0")


def test_a_long_part_of_a_url_in_use_is_masked_outside_it_too():
    for value in ("abcd 1234", "EU", "production"):
        secrets.remember_variable("PLACE", value)
    secrets.urls.remember_url("https://h/EU/abcd%201234")
    assert secrets.redact("abcd 1234, EU, production") == "***, EU, production"


def test_an_option_that_is_unset_or_a_flag_is_no_secret():
    secrets.remember_options({"token": None, "use_credentials": True, "password": 31415926})
    assert secrets.redact("None, True, 31415926") == "None, True, ***"
