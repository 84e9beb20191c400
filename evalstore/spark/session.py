"""Starts or borrows a Spark session, keeps its logging off the terminal, and words its failures."""

from __future__ import annotations

import atexit
import logging
import os
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from evalstore.errors import EvalstoreError, InputError
from evalstore.spark.locations import without_secrets
from evalstore.spark.workspace import Workspace

_INSTALL_JAVA = "Install Java 17 or later (on Debian: apt install openjdk-17-jre-headless), or set JAVA_HOME."
_LOGGERS = ("py4j", "SQLQueryContextLogger", "DataFrameQueryContextLogger")
_CONNECT_MODE = "SPARK_CONNECT_MODE_ENABLED"
_SPARKS_OWN = ("pyspark", "py4j", "grpc")

# Defaults: spark-defaults.conf and PYSPARK_SUBMIT_ARGS win over them.
_SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true",
}
_LOCAL_SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": str(max(16, 4 * (os.cpu_count() or 1))),
}


@contextmanager
def open_workspace(given: object, master: str | None) -> Iterator[Workspace]:
    """Only a session that this starts is stopped. Without `given` or `master`, one that is running is borrowed."""
    if given is not None and not isinstance(given, SparkSession) and not hasattr(given, "createDataFrame"):
        raise InputError(f"spark= takes a SparkSession, not {type(given).__name__}. A URL goes in spark_master=.")
    with ExitStack() as stack:
        stack.enter_context(_quiet())
        stack.enter_context(_explained())
        spark: Any = given or (None if master else SparkSession.getActiveSession())
        if spark is None:
            remote = master or os.environ.get("SPARK_REMOTE", "")
            spark = stack.enter_context(_connected(remote) if remote.startswith("sc://") else started(master))
        if ".connect." in type(spark).__module__ and _CONNECT_MODE not in os.environ:
            # pyspark's functions build columns for Connect only while this is set.
            os.environ[_CONNECT_MODE] = "1"
            stack.callback(os.environ.pop, _CONNECT_MODE, None)
        workspace = Workspace(spark)
        try:
            yield workspace
        finally:
            # A cluster that has failed cannot tidy up, and its first error says more.
            with suppress(Exception):
                workspace.clear()


@contextmanager
def _connected(url: str) -> Iterator[SparkSession]:
    from pyspark.sql.connect.session import SparkSession as RemoteSession

    spark: Any = RemoteSession.builder.remote(url).create()
    try:
        # By default a server that is not there is tried for ten minutes.
        patient = spark.client.get_retry_policies()
        spark.client.set_retry_policies([type(policy)(max_retries=4) for policy in patient])
        try:
            _ = spark.version
        except Exception as error:
            raise EvalstoreError(
                f"Cannot reach Spark Connect at {without_secrets(url)}: {_cause(str(error))}"
            ) from error
        spark.client.set_retry_policies(patient)
        yield spark
    finally:
        with suppress(Exception):
            spark.stop()


@contextmanager
def started(master: str | None, settings: dict[str, str] | None = None) -> Iterator[SparkSession]:
    """A session with its driver in this process."""
    from pyspark import SparkConf, SparkContext

    if running := SparkContext._active_spark_context:
        if master not in (None, running.master):
            raise InputError(f"This process already runs Spark on {running.master}, and cannot also use {master}.")
        yield SparkSession.builder.getOrCreate()
        return
    if SparkContext._gateway is None:
        SparkContext._ensure_initialized(gateway=_launch_java(master))
    conf = SparkConf().setAppName("evalstore").set("spark.ui.showConsoleProgress", "false")
    conf.setMaster(master or conf.get("spark.master") or "local[*]")
    is_local = str(conf.get("spark.master")).startswith("local")
    for name, value in (_SETTINGS | (_LOCAL_SETTINGS if is_local else {}) | (settings or {})).items():
        conf.setIfMissing(name, value)
    context = SparkContext(conf=conf)
    try:
        if is_local and "PYSPARK_PYTHON" not in os.environ:
            context.pythonExec = sys.executable
        yield SparkSession(context)
    finally:
        (SparkSession.getActiveSession() or context).stop()


def _launch_java(master: str | None) -> Any:
    from pyspark import SparkConf, java_gateway
    from pyspark.errors import PySparkRuntimeError

    home = os.environ.get("JAVA_HOME")
    if not shutil.which(str(Path(home, "bin", "java")) if home else "java"):
        where = f"JAVA_HOME ({home}) holds none" if home else "none was found"
        raise InputError(f"Spark needs Java, and {where}. {_INSTALL_JAVA}")
    conf = SparkConf(loadDefaults=False)
    if master:
        conf.setMaster(master)
    launch: Any = java_gateway.launch_gateway
    with tempfile.TemporaryFile() as log:
        target: Any = 2 if os.environ.get("EVALSTORE_DEBUG") else log
        try:
            gateway = launch(conf, {"stdout": target, "stderr": target})
        except PySparkRuntimeError:
            log.seek(0)
            said = log.read().decode(errors="replace")
            advice = f" {_INSTALL_JAVA}" if "UnsupportedClassVersionError" in said else ""
            raise InputError(f"Spark did not start: {_cause(said)}{advice}") from None
    if gateway.proc is not None:
        atexit.register(_end_java, gateway.proc)
    return gateway


def _end_java(process: subprocess.Popen[bytes]) -> None:
    """Java ends when its input does. Waiting for that leaves no process behind the command."""
    if process.stdin:
        process.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        process.wait(10)


@contextmanager
def _quiet() -> Iterator[None]:
    levels = {} if os.environ.get("EVALSTORE_DEBUG") else {name: _logger(name).level for name in _LOGGERS}
    for name in levels:
        _logger(name).setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"pyspark\.")
            yield
    finally:
        for name, level in levels.items():
            _logger(name).setLevel(level)


def _logger(name: str) -> logging.Logger:
    from pyspark.logger import PySparkLogger

    return logging.getLogger(name) if name == "py4j" else PySparkLogger.getLogger(name)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in _SPARKS_OWN:
            raise
        text = str(error)
        if lacking := re.search(r"ModuleNotFoundError: No module named '(\w+)", text):
            raise EvalstoreError(
                f"Spark's executors cannot import {lacking[1]}. Install evalstore with its spark extra on each, "
                "and point PYSPARK_PYTHON at that Python."
            ) from error
        if unreadable := re.search(r"(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER).*?(\w+:/\S+?)\.(?:\s|$)", text):
            raise InputError(
                f"{without_secrets(unreadable[1])} is not a Parquet file, is damaged, or changed while it was read."
            ) from error
        raise EvalstoreError(f"Spark failed: {_cause(text)} (EVALSTORE_DEBUG=1 shows Spark's log)") from error


def _cause(text: str) -> str:
    """The line of a Java or Python trace that says most."""
    lines = [line.strip(" :\t") for line in text.splitlines() if line.strip()]
    named = [
        line for line in lines if re.match(r"(Caused by: |Exception in .*)?[\w.$]*(Error|Exception): |details =", line)
    ]
    return without_secrets((named[-1:] or lines or ["it gave no reason."])[0])[:400]
