"""Copies of the sample store, which is filled once."""

import os
import shutil
import uuid
from urllib.parse import urlsplit

import pytest

import evalstore
from support import sample


@pytest.fixture(scope="session")
def sample_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sample") / "store.duckdb"
    sample.fill(evalstore.open(path))
    return str(path)


@pytest.fixture(scope="session")
def clone_on_postgres(sample_file):
    server, template = os.environ.get("EVALSTORE_TEST_POSTGRES"), f"evalstore_test_{uuid.uuid4().hex}"
    if not server:
        yield None
        return

    def clone(url):
        name = urlsplit(url).path[1:]
        sample.execute(server, f"drop database {name}", f"create database {name} template {template}")
        return url

    sample.execute(server, f"create database {template}")
    try:
        evalstore.open(sample_file).copy(urlsplit(server)._replace(path=f"/{template}").geturl())
        yield clone
    finally:
        sample.execute(server, f"drop database {template} with (force)")


@pytest.fixture
def filled_file(sample_file, tmp_path):
    return str(shutil.copy(sample_file, tmp_path / "store.duckdb"))


@pytest.fixture
def filled_postgres(new_postgres, clone_on_postgres):
    return clone_on_postgres(new_postgres())


@pytest.fixture(params=["file", "postgres"])
def filled(request):
    return request.getfixturevalue(f"filled_{request.param}")


@pytest.fixture
def exam(tmp_path):
    """Makes the dataset `d` in a store, and returns a file of predictions that are half right."""

    def make(db, items=4):
        truth = [{"id": str(i), "question": f"Q{i}", "options": ["w", "x"], "answer": "A"} for i in range(items)]
        evalstore.open(db).add_truth("d", truth, task="choice")
        path = tmp_path / "m.csv"
        path.write_text("id,answer\n" + "".join(f"{i},{'AB'[i % 2]}\n" for i in range(items)))
        return path

    return make
