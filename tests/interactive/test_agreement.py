"""One series of snippets gives the same values, diagnostics and state in every front end."""

import re
from contextlib import closing

import pytest

from pyplyne import PyPlyneSession
from tests.interactive.front_ends import Server, Terminal, execute, kernel

SNIPPETS = [
    ('sales = df {"shop": ["a", "b", "a"], "amount": [5, 1, 7]}\nxs = seq [1, 2, 3]', ""),
    ("sales\n  |> group_by(shop)\n  |> summarize(n = sum(amount))\n  |> to_rows()", "[{'shop': 'a', 'n': 12}, "),
    ("_ |> map(n) |> filter(_ > 1)", "[12]"),
    ('print("é")\n"text"', "é\n'text'"),
    ("a = seq [1]\nb = 1 +* 2", "SNIPPET:2:8: error"),
    ("a", "name 'a' is not defined"),
    ("a = seq [1]\nxs |> where(n > 1)", "where is a df verb, but the current pipeline is seq"),
    ("a", "name 'a' is not defined"),
    ('a = seq [1]\nprint("before")\nxs = sales |> select(amont)\nc = 3', "did you mean `amount`?"),
    ("(a |> map(_ + 1), xs |> map(_ * 2))", "([2], [2, 4, 6])"),
    ("c", "name 'c' is not defined"),
    ("invert = x => 1 / x", ""),
    ("xs |> map(invert(_ - 1))", "1 | invert = x => 1 / x"),
    ("sales |> mutate(n = int(shop))", "SNIPPET:1:"),
]


def tidy(text):
    return re.sub(r"<(pyplyne-session:|cell )\d+>", "SNIPPET", text).strip()


@pytest.fixture(scope="module")
def from_python():
    session, answers = PyPlyneSession(), []
    for source, _ in SNIPPETS:
        result = session.run(source, raise_on_error=False)
        shown = result.diagnostic.display() if result.error else "" if result.result is None else repr(result.result)
        answers.append(tidy(result.stdout + shown))
    return answers


def test_python(from_python):
    for (_, expected), answer in zip(SNIPPETS, from_python, strict=True):
        assert expected in answer if expected else answer == ""


def test_repl(from_python, tmp_path):
    with closing(Terminal(tmp_path)) as terminal:
        assert [tidy(terminal.paste(source)) for source, _ in SNIPPETS] == from_python


def test_server(from_python, tmp_path):
    with closing(Server(tmp_path)) as server:
        answers = [tidy(server.request("POST", "/run", source)[1]) for source, _ in SNIPPETS]
    assert answers == [answer or "ok" for answer in from_python]


def test_kernel(from_python, tmp_path, installed_kernel):
    def shown(messages):
        printed = [message["text"] for message in messages.get("stream", ())]
        values = [message["data"]["text/plain"] for message in messages.get("execute_result", ())]
        return tidy("".join(printed + values) + "\n".join(messages["reply"].get("traceback", ())))

    with kernel(tmp_path) as (_, client):
        assert [shown(execute(client, source, stop_on_error=False)) for source, _ in SNIPPETS] == from_python
