from tests.examples import PAGES, blocks_of


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    [page] = (page for page in PAGES if page.name == "python.md")
    blocks = blocks_of(page)
    assert any(block.language == "python" for block in blocks)
    for block in blocks:
        if block.title:
            (tmp_path / block.title).write_text(block.text)
        elif block.language == "python":
            exec(compile(block.text, f"python.md:{block.line}", "exec"), {})
