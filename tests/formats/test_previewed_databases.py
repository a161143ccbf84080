import pytest

TABLES = ["create table a (x integer primary key)", "create table b (x integer)", "insert into b values (7)"]
REFUSED = "would miss the write"


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def uri(request):
    return request.getfixturevalue("empty_postgres") if request.param == "postgres" else f"{request.param}:///s.db"


@pytest.fixture
def preview(project, uri):
    def execute(*statements):
        project.write("\n".join(f"execute({each!r}, {uri!r})" for each in statements))
        project.run()

    def preview(read, *statements, write='df {"x": [1]} |> write_database("a", uri)', exit=0):
        if statements:
            execute(*statements)
        project.write(f"uri = {uri!r}\n{write}\nprint(read_database({read}).rows())")
        done = project.run("--no-write", exit=exit)
        return done.stderr if exit else done.stdout.strip()

    return preview


def test_only_another_ordinary_table_can_be_read(preview):
    assert preview('"b", uri, missing="empty"') == "[]"
    assert REFUSED in preview('"a", uri, missing="empty"', exit=1)
    assert preview('"b", uri', *TABLES, "create view v as select * from a") == "[(7,)]"
    for read in ("A", "v", "select * from b", "sqlite_master", "pg_class", "duckdb_tables"):
        assert REFUSED in preview(f"{read!r}, uri", exit=1)
    assert REFUSED in preview('"b", uri', write='execute("delete from b", uri)', exit=1)


@pytest.mark.parametrize(
    ("uri", "link"),
    [
        ("sqlite", "create trigger t after insert on A begin delete from b; end"),
        ("postgres", "alter table b add foreign key (x) references a on delete cascade not valid"),
        ("postgres", "alter table a inherit b"),
        ("postgres", "create rule r as on insert to a do also delete from b"),
    ],
    indirect=["uri"],
)
def test_a_write_that_may_reach_the_other_table(preview, link):
    assert REFUSED in preview('"b", uri', *TABLES, link, exit=1)
