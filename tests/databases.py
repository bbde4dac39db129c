"""Real databases that hold one table, t, and evaluate expressions on its rows."""

import os
import sqlite3
from contextlib import closing, contextmanager
from datetime import date

import polars as pl
import pytest

DIALECTS = ("sqlite", "duckdb", "postgresql")
_TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Float32: "REAL",
    pl.Int64: "BIGINT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Datetime: "TIMESTAMP",
    pl.String: "TEXT",
}


class Database:
    def __init__(self, dialect, connection):
        self.dialect = dialect
        self.execute = connection.execute
        self._connection = connection

    def load(self, frame, types=None):
        """Replace the table. `types` gives some columns another SQL type than the usual one."""
        declared = {name: _TYPES[kind.base_type()] for name, kind in frame.schema.items()}
        columns = [f"{_quoted(name)} {kind}" for name, kind in (declared | (types or {})).items()]
        self.execute("DROP TABLE IF EXISTS t")
        self.execute(f"CREATE TEMPORARY TABLE t (row_place INTEGER, {', '.join(columns)})")
        frame = frame.with_row_index("row_place")
        if self.dialect == "sqlite":
            rows = [[str(x) if isinstance(x, date) else x for x in row] for row in frame.rows()]
            marks = ", ".join("?" * frame.width)
            self._connection.executemany(f"INSERT INTO t VALUES ({marks})", rows)
        elif self.dialect == "duckdb":
            plain = [column.alias(f"c{at}") for at, column in enumerate(frame)]
            self._connection.from_arrow(pl.DataFrame(plain).to_arrow()).insert_into("t")
        else:
            with self._connection.cursor().copy("COPY t FROM STDIN") as copy:
                for row in frame.rows():
                    copy.write_row(row)

    def select(self, expression):
        rows = self.execute(f"SELECT {expression} AS answer FROM t ORDER BY row_place").fetchall()
        return [answer for (answer,) in rows]


@contextmanager
def connect(dialect):
    with closing(_connection(dialect)) as connection:
        yield Database(dialect, connection)


def _connection(dialect):
    if dialect == "sqlite":
        return sqlite3.connect(":memory:")
    if dialect == "duckdb":
        duckdb = pytest.importorskip("duckdb")
        return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    if not (address := os.environ.get("RULEWRIGHT_TEST_POSTGRES")):
        pytest.skip("no PostgreSQL server; .ci/run starts one and sets RULEWRIGHT_TEST_POSTGRES")
    return pytest.importorskip("psycopg").connect(address, autocommit=True, prepare_threshold=None)


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'
