import stat


def test_check_changes_nothing_and_formatting_keeps_permissions_and_links(cli, tmp_path):
    real, link = tmp_path / "real.txt", tmp_path / "lib" / "p.ply"
    real.write_text("x=1 # é", encoding="utf-8")
    real.chmod(0o640)
    link.parent.mkdir()
    link.symlink_to(real)

    checked = cli("fmt", "lib", "--check")
    assert (checked.returncode, checked.stdout) == (1, "")
    assert "p.ply" in checked.stderr
    assert real.read_text("utf-8") == "x=1 # é"

    assert cli("fmt", "lib/p.ply").returncode == 0
    assert real.read_text("utf-8") == "x = 1  # é\n"
    assert link.is_symlink()
    assert stat.S_IMODE(real.stat().st_mode) == 0o640
    assert not list(tmp_path.glob(".pyplyne-fmt*"))
    assert cli("fmt", "lib", "--check").returncode == 0


def test_bad_files_are_left_alone_and_the_others_formatted(cli, tmp_path):
    files = {"broken.ply": b"x=1\ny = (", "latin.ply": b"x='\xe9'", "good.ply": b"x=1"}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    result = cli("fmt", "missing.ply", *files)
    assert result.returncode == 2
    assert all(part in result.stderr for part in ("missing.ply", "broken.ply:2:5", "isn't UTF-8"))
    assert {name: (tmp_path / name).read_bytes() for name in files} == {**files, "good.ply": b"x = 1\n"}


def test_a_folder_is_formatted_without_its_virtual_environment(tmp_path, cli):
    names = ["p.ply", "tests/t.ply", ".hidden/h.ply", "env/lib/e.ply"]
    for name in [*names, "env/pyvenv.cfg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("x=1\n")
    assert cli("fmt", ".").returncode == 0
    assert [(tmp_path / name).read_text() for name in names] == ["x = 1\n", "x = 1\n", "x=1\n", "x=1\n"]
