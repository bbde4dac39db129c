import os
import sqlite3
import traceback
import uuid
from contextlib import closing
from datetime import date, datetime
from urllib.parse import urlsplit

import pytest

import rulewright as rw
from tests.databases import connect

ID = 2**60 + 1
ROWS = [
    (None if n < 25 else n / 2, ID + n % 2, date(2024, 1, 1 + n % 9), "uv"[n % 2])
    for n in range(60)
]


def fill(execute, table):
    execute(f"CREATE TABLE {table} (x DOUBLE PRECISION, shop BIGINT, day DATE, y TEXT)")
    values = (f"({x or 'NULL'}, {shop}, '{day}', '{y}')" for x, shop, day, y in ROWS)
    execute(f"INSERT INTO {table} VALUES {', '.join(values)}")
    execute(f"CREATE VIEW {table}_view AS SELECT 1 AS one")


@pytest.fixture
def server():
    """The URL of PostgreSQL, and a table in it."""
    pytest.importorskip("sqlalchemy")
    table = f"loans_{uuid.uuid4().hex}"
    with connect("postgresql") as database:
        fill(database.execute, table)
        yield os.environ["RULEWRIGHT_TEST_POSTGRES"], table
        database.execute(f"DROP TABLE {table} CASCADE")


@pytest.fixture(params=["sqlite", "duckdb", "postgresql"])
def database(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("server")
    path, library = (
        str(tmp_path / "my data#1.db"),
        pytest.importorskip(request.param.replace("ite", "ite3")),
    )
    with closing(library.connect(path)) as connection:
        fill(connection.execute, "loans")
        connection.commit()
    return path, "loans"


def test_a_table_or_a_query(database, small_batches):
    where, table = database
    assert [(x, int(n), *rest) for x, n, *rest in rw.read_table(where, table=table).rows()] == ROWS
    query = f"SELECT x, x FROM {table} WHERE y LIKE 'v%' AND x > 29;"
    with pytest.warns(rw.RulewrightWarning, match="x_2"):
        assert rw.read_table(where, query=query).rows() == [(29.5, 29.5)]


def test_commands(cli, database, tmp_path):
    (where, table), model = database, tmp_path / "model.json"
    assert "IF shop" in cli("fit", where, "--table", table, "--out", model).out
    assert cli("predict", model, where, "--table", table).out.split()[1:] == ["u", "v"] * 30


def test_mistakes(database):
    where, table = database
    for options, message in [
        ({}, "has the tables .* --table or --query"),
        ({"table": table + "x"}, "Did you mean"),
        ({"query": f"SELECT nope FROM {table}"}, "nope"),
        ({"query": f"SELECT * FROM {table} WHERE 0 = 1"}, "no rows"),
        ({"table": table, "query": "SELECT 1"}, "not both"),
    ]:
        with pytest.raises(rw.RulewrightError, match=message):
            rw.read_table(where, **options)


def test_nothing_can_be_written(database, tmp_path):
    where, table = database
    for query in [
        f"DELETE FROM {table} RETURNING *",
        f"SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM {table}; COMMIT",
        f"WITH gone AS (DELETE FROM {table} RETURNING *) SELECT * FROM gone",
        f"VACUUM INTO '{tmp_path}/copy'",
        f"COPY {table} TO '{tmp_path}/copy'",
        f"EXPLAIN ANALYZE COPY {table} TO '{tmp_path}/copy'",
        f"SELECT 1; COPY {table} TO '{tmp_path}/copy'",
        f"SELECT * INTO {table}_copy FROM {table}",
        f"ATTACH '{tmp_path}/copy' AS copy",
    ]:
        with pytest.raises(rw.RulewrightError):
            rw.read_table(where, query=query)
    assert rw.read_table(where, table=table).height == 60 and not (tmp_path / "copy").exists()


@pytest.mark.parametrize(
    "call",
    ["enable_logging(storage='file', storage_path='{}')", "enable_profiling(save_location='{}')"],
)
def test_duckdb_cannot_be_made_to_keep_a_log(tmp_path, call):
    pytest.importorskip("duckdb").connect(path := tmp_path / "a.duckdb").close()
    with pytest.raises(rw.RulewrightError, match="read-only"):
        rw.read_table(path, query="SELECT * FROM " + call.format(tmp_path / "log.json"))


def test_postgresql_runs_no_function_that_writes(server):
    url, table = server
    for call in [
        "lo_export(lo_from_bytea(0, 'x'), 'exported')",
        'pg_catalog."pg_stat_reset" /* */ ()',
        "('slot'::name).PG_DROP_REPLICATION_SLOT",
        "query_to_xml('SELECT pg_stat_' || 'reset()', true, true, '')",
        r'U&"pg_stat_rese\0074"()',
    ]:
        with pytest.raises(rw.RulewrightError, match="could write"):
            rw.read_table(url, query=f"SELECT {call}")
    harmless = f"SELECT random(), 1 AS setval FROM {table} TABLESAMPLE BERNOULLI (100)"
    assert rw.read_table(url, query=harmless).height == 60
    setting = "SELECT current_setting('transaction_read_only')"
    assert rw.read_table(f"{url}?autocommit=true", query=setting).item() == "on"


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 1 INTO OUTFILE '{}'",
        "select 1e0into\ndumpfile '{}'",
        "SELECT 1 /*! INTO OUTFILE '{}' */",
        "SELECT 1 /*M!100000INTO*/ /* */ /*!50000OUTFILE*/ '{}'",
        "SELECT 1--1 INTO OUTFILE '{}'",
        "SELECT '\\' INTO OUTFILE '{}' -- '",  # The string ends early in one of the server's modes.
    ],
)
def test_mysql_is_never_asked_to_write_a_file(tmp_path, query):
    with pytest.raises(rw.RulewrightError, match="write files"):
        rw.read_table(
            f"mysql:///db?unix_socket={tmp_path}/none", query=query.format(tmp_path / "a")
        )


def test_nothing_can_be_written_in_mysql():
    table = f"kept_{uuid.uuid4().hex}"
    with connect("mysql") as database:
        database.execute(f"CREATE TABLE {table} AS SELECT 1 AS x")
        emptying = f"BEGIN DELETE FROM {table}; RETURN 1; END"
        database.execute(f"CREATE FUNCTION {table}_empty() RETURNS INT DETERMINISTIC {emptying}")
        url = os.environ["RULEWRIGHT_TEST_MYSQL"] + "?client_flag=65536"  # Several statements.
        for query in [
            f"SELECT 1; SET SESSION TRANSACTION READ WRITE; COMMIT; TRUNCATE {table}",
            f"/*! DELETE FROM {table} WHERE 1 = */ (SELECT 1)",
            f"SELECT {table}_empty()",
        ]:
            with pytest.raises(rw.RulewrightError):
                rw.read_table(url, query=query)
        assert rw.read_table(url, query=f"SELECT x AS dumpfile FROM {table}").rows() == [(1,)]
        database.execute(f"DROP FUNCTION {table}_empty")
        database.execute(f"DROP TABLE {table}")


def test_the_only_table_needs_no_name(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.executescript(
            """CREATE TABLE "a""b" (x); INSERT INTO "a""b" VALUES (1.234), (5.678)"""
        )
    assert rw.read_table(f"sqlite:///{tmp_path}/a.db").rows() == [(1.234,), (5.678,)]


def test_the_types_of_postgresql(server):
    query = (
        f"SELECT 1.5::numeric a, {2**64 - 1}::numeric b, true c, interval '90 min' d, "
        "timestamptz '2024-01-01 12:00+02' e, '007' f, current_setting('transaction_read_only') g"
    )
    a, b, c, d, *rest = rw.read_table(server[0], query=query).row(0)
    assert (a, b, c, d.total_seconds()) == (1.5, 2**64 - 1, True, 5400)
    assert rest == [datetime(2024, 1, 1, 10), "007", "on"]


@pytest.mark.parametrize(
    ("value", "test"),
    [
        ("0.1::real", "x > 0.1"),
        ("'ab'::char(4)", "x = ab"),
        ("interval '1 year 1 month'", f"x = {390 * 86_400}"),
        ("interval '-2 years 3 days'", f"x = {-717 * 86_400}"),
    ],
)
def test_a_server_is_read_as_its_sql_compares(server, value, test):
    model, query = rw.parse_rules(f"IF {test} THEN u\nELSE v"), f"SELECT {value} AS x"
    in_sql = rw.read_table(server[0], query=f"SELECT {model.to_sql('postgresql')} FROM ({query}) t")
    assert model.predict(rw.read_table(server[0], query=query)).item() == in_sql.item() == "u"


def test_the_types_of_mysql():
    table = f"types_{uuid.uuid4().hex}"
    with connect("mysql") as database:
        database.execute(f"CREATE TABLE {table} (a FLOAT, b BIT(1), c VARBINARY(4))")
        database.execute(f"INSERT INTO {table} VALUES (0.1, 1, 'ab'), (NULL, NULL, NULL)")
        rows = rw.read_table(os.environ["RULEWRIGHT_TEST_MYSQL"], table=table).rows()
        database.execute(f"DROP TABLE {table}")
    assert rows == [(0.10000000149011612, 1, "ab"), (None, None, None)]


def test_tables_outside_the_default_schema(tmp_path):
    with pytest.importorskip("duckdb").connect(path := tmp_path / "a.duckdb") as connection:
        connection.execute("CREATE SCHEMA mart; CREATE TABLE mart.loans AS SELECT 1 AS x")
    with pytest.raises(rw.RulewrightError, match=r"default schema.* SCHEMA\.TABLE"):
        rw.read_table(path)
    assert rw.read_table(path, table="mart.loans").rows() == [(1,)]


def test_the_password_is_never_printed_or_stored(cli, server, tmp_path):
    (url, table), out = server, tmp_path / "out"
    out.mkdir()
    model, ledger = out / "model.json", out / "ledger.db"
    bare = url.rpartition("/")[0]  # Its last part is then the user, the password and the host.
    outcomes = [
        cli("fit", url, "--table", table, "--out", model),
        cli("report", model, f"{bare}?dbname=postgres", "--table", table, "--out", out / "a.html"),
        cli("compare", url, "--table", table, "--contestant", "tree", "--max-runs", 1,
            "--contestant", "naive-bayes", "--folds", 2, "--ledger", ledger, "--json"),
        cli("fit", url, "--query", f"SELECT 1 AS x, y FROM {table}"),  # It suggests a command.
        cli("fit", f"{url}x", "--table", table),
        cli("fit", url.replace("://", ":/")),
        cli("predict", url, model),
        cli("fit", model, url),
    ]  # fmt: skip
    assert [outcome.code for outcome in outcomes] == [0, 0, 0, 0, 2, 2, 2, 2], outcomes
    stored = b"".join(path.read_bytes() for path in out.iterdir())
    assert urlsplit(url).password not in str(outcomes) + stored.decode("latin-1")


def test_a_wrong_password_is_in_no_traceback(server):
    url = server[0].replace(urlsplit(server[0]).password, "hunter%32")
    with pytest.raises(rw.RulewrightError, match="authentication failed") as caught:
        rw.read_table(url)
    assert "hunter" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("url", ["postgresql://me:hun@ter@/db", "oracle://me:hunter@/db"])
def test_a_url_that_is_refused_is_not_repeated(url):
    with pytest.raises(rw.RulewrightError) as caught:
        rw.read_table(url)
    assert "hun" not in str(caught.value)
