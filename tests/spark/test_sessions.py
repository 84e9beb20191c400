"""Getting a session: the user's own, Spark Connect, a new one, or none for want of the extra or Java."""

import os
import socket
import subprocess
import sys

import pytest

import evalstore
from evalstore import InputError
from evalstore.spark import locations
from spark.twins import ONE_CLUSTER, write

pytestmark = ONE_CLUSTER

SEARCH = [{"id": f"q{n}", "relevant": ["a"]} for n in range(4)]
SCORED = [{"query_id": f"q{n}", "doc_id": doc, "score": (n + ord(doc)) % 2} for n in range(4) for doc in "ab"]


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs the command line in a process of its own, beside a store and a run."""
    monkeypatch.chdir(tmp_path)
    for name in ("EVALSTORE_DB", "EVALSTORE_DEBUG", "PYSPARK_PYTHON"):
        monkeypatch.delenv(name, raising=False)
    evalstore.open().add_truth("d", SEARCH, primary="mrr")
    write("m.parquet", SCORED)

    def run(line, first="", **environment):
        program = f"import sys\n{first}\nfrom evalstore_cli.main import main\nmain()"
        command = [sys.executable, "-c", program, *line.split()]
        return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)

    return run


def test_a_users_session_is_left_as_it_was(twins):
    spark = twins.spark
    twins.outside.add_truth("d", SEARCH, primary="mrr")
    spark.range(3).createTempView("es_runs")
    settings = spark.conf.getAll
    write("llama-3.1/part-0.parquet", SCORED)
    (row,) = twins.outside.ingest("d", "llama-3.1/", engine="spark")
    assert (row.run, row.value) == ("llama-3.1:1", 0.75)
    assert [row.viewName for row in spark.sql("show views").collect()] == ["es_runs"]
    assert spark.table("es_runs").count() == 3
    assert spark.conf.getAll == settings
    spark.catalog.dropTempView("es_runs")


def test_spark_connect(shell, connect_url):
    write("lists.parquet", [{"id": f"q{n}", "ranked": ["b", "a"]} for n in range(4)])
    done = shell(f"ingest d m.parquet lists.parquet --engine spark --spark-master {connect_url}")
    assert done.stderr.splitlines() == [
        "Stored m:1: mrr 75.00% on 4 items of d@v1.",
        "Stored lists:1: mrr 50.00% on 4 items of d@v1.",
    ]
    done = shell(f"rescore d --metric precision@1 --engine spark --spark-master {connect_url}")
    assert done.stderr == "Stored precision@1 for 2 runs on d@v1.\n"
    assert [row.value for row in evalstore.open().leaderboard("d", metric="precision@1")] == [0.5, 0]


def test_a_server_that_is_not_there_is_reported_without_its_token(shell, spark):
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        url = f"sc://127.0.0.1:{unserved.getsockname()[1]}/;token=hunter2"
        done = shell(f"ingest d m.parquet --engine spark --spark-master {url}")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "Cannot reach Spark Connect at sc://127.0.0.1" in done.stderr
    assert "hunter2" not in done.stderr


def test_the_command_starts_spark_quietly(shell, spark):
    done = shell("ingest d m.parquet --engine spark")
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "Stored m:1: mrr 75.00% on 4 items of d@v1.\n")


def test_without_java_the_message_says_what_to_install(shell, spark, tmp_path):
    done = shell("ingest d m.parquet --engine spark", PATH=str(tmp_path), JAVA_HOME="")
    assert done.returncode == 2
    assert "apt install openjdk-17-jre-headless" in done.stderr


def test_without_the_extra_the_message_says_what_to_install(shell):
    done = shell("ingest d m.parquet --engine spark", "sys.modules['pyspark'] = None")
    assert done.returncode == 2
    assert "pip install '.[spark]'" in done.stderr
    assert shell("ingest d m.parquet", "sys.modules['pyspark'] = sys.modules['sqlglot'] = None").returncode == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"engine": "sprak"}, "Did you mean 'spark'"),
        ({"spark_master": "local"}, "--spark-master needs --engine spark"),
        ({"spark_master": "local", "spark": object(), "engine": "spark"}, "not both"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        evalstore.open(":memory:").ingest("d", "m.parquet", **options)


def test_only_parquet_files_can_stay_outside(twins):
    twins.outside.add_truth("d", SEARCH)
    for given, options, words in [
        (SCORED, {}, "paths or URLs of Parquet files"),
        ("-", {}, "paths or URLs of Parquet files"),
        ("m.csv", {"from_": "csv"}, "reads only Parquet"),
    ]:
        with pytest.raises(InputError, match=words):
            twins.outside.ingest("d", given, spark=twins.spark, **options)


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("s3a://KEY:se/cr+et@bucket/runs/", "s3a://bucket/runs"),
        ("wasbs://box@account.example/runs?sig=secret", "wasbs://box@account.example/runs"),
        ("hdfs://node:8020/runs/me@home", "hdfs://node:8020/runs/me@home"),
        ("file:///data/a/../runs", "/data/runs"),
        ("file:/data/why?.parquet", "/data/why?.parquet"),
    ],
)
def test_a_location_is_stored_absolute_and_without_credentials(given, stored):
    assert locations.without_secrets(locations.absolute(given)) == stored
