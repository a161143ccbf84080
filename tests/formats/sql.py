from contextlib import closing

from pyplyne.formats.databases.tables import connect
from pyplyne.stores.locations import DatabaseTable


def execute(uri, *statements):
    """Commits them, and gives the last one's rows as the driver does."""
    with closing(connect(DatabaseTable(uri), writing=True)) as database:
        results = [database.run(statement) for statement in statements]
        database.connection.commit()
    return results[-1]
