"""A target brings in what changes it, and not what only uses it."""

import pytest

HELPERS = {
    "mail_py": "import os\ndef load(): return [1]\ndef send(*given): print('sent')\ndef add(xs): xs.append(2)",
    "tidy_py": "def double(t): t.extend(t)",
}


@pytest.mark.parametrize(
    "source",
    [
        'r = df {"a": [1]}\nmail.send(r)',
        'r = df {"a": [1]}\nboth = [r, 1]\nmail.send(both)',
        'r = df {"a": [1]}\nr.write_csv("/dev/stdout")',
        "r = mail.load()\nmail.send()",
        "r = mail.load()\nother = mail.load()\nmail.send(other)",
    ],
)
def test_a_later_use_is_left_out(project, source):
    project.write(f"import mail\n{source}", **HELPERS)
    assert list(project.run("-t", "r", "--dry-run").statuses) == ["r"]


@pytest.mark.parametrize(
    "source",
    [
        "r = mail.load()\nmail.add(r)",
        "r = [1]\nsame = r\nmail.add(same)",
        "first = [1]\nr = first\nmail.add(first)",
        "r = [1]\nbox = []\nbox.append(r)\nmail.add(box[0])",
        'r = df {"a": [1]}\ntidy.double(r)',
        'r = df {"a": [1]}\nr.extend(r)\nmail.send(r)',
    ],
)
def test_a_later_change_is_brought_in(project, source):
    project.write(f"import mail\nimport tidy\n{source}", **HELPERS)
    done = project.run("-t", "r", "--format", "json")
    assert done.stdout in ('{"r": [1, 2]}\n', '{"r": [{"a": 1}, {"a": 1}]}\n') and "sent" not in done.stderr
