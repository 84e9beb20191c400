"""One Spark cluster for all these tests, and a store that Spark fills beside one that DuckDB does."""

import os
import shutil
import socket
import sys
from importlib.util import find_spec

import pytest

pytest.register_assert_rewrite("spark.twins")


@pytest.fixture(scope="session")
def cluster():
    """Two executors on loopback, and a Spark Connect server in their driver. None without Spark or Java."""
    if not (find_spec("pyspark") and find_spec("sqlglot") and shutil.which("java")):
        yield None
        return
    import pyspark

    from evalstore.spark.session import started

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
        "spark.sql.shuffle.partitions": "2",
        # Each run is then read in two parts, on any executor.
        "spark.sql.adaptive.enabled": "false",
        # On so few rows, compiling a query takes longer than running it.
        "spark.sql.codegen.wholeStage": "false",
        "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)  # for the Connect server
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", pyspark.__path__[0])
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_SUBMIT_OPTS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        with started(os.environ.get("EVALSTORE_TEST_SPARK", "local-cluster[2,1,1024]"), settings) as session:
            yield session


@pytest.fixture
def spark(cluster, lacking):
    return cluster or lacking("no Spark: install the spark extra and Java 17")


@pytest.fixture
def connect_url(spark):
    return f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}"


@pytest.fixture
def twins(spark, tmp_path, monkeypatch):
    from spark.twins import Twins

    monkeypatch.chdir(tmp_path)
    with Twins(spark) as made:
        yield made
