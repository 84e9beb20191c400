"""Keys are hidden on every way in, and what names a model or a revision is not."""

import random
import string

import pytest

import evalstore
from evalstore.formats.logs.params import params_of
from evalstore.redaction import HIDDEN, parameter
from support import sample
from upkeep import saved_stores

BODY = "Zq3dEf9hIjKlMn0pQrStUvWx"
HEX = "8afb486c1db24fe5011ec46dfbe5b5dccdb575c2"


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        *((name, "{}", "hunter") for name in ("api_key", "HF_TOKEN", "db.password", "clientSecret", "auth")),
        ("password", "{}", "1234"),
        *(("other", f"{prefix}{{}}", BODY) for prefix in ("", "sk-", "sk-ant-api03-", "xai-", "hf_", "Bearer ")),
        ("model", "xai-{}", BODY.lower()),
        ("other", "{}", HEX[:32]),
        ("wandb", "{}", HEX),
        ("wandb_key", "{}", HEX),
        ("keys", '{{"one": "{}"}}', "abc"),
        ("extra", '{{"azure": "{}", "n": 1}}', HEX[:32]),
        ("extra", '{{"azure": "xai-{}"}}', BODY),
        ("flags", '["--api-key", "{}"]', "hunter"),
        ("other", "{}", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzQ8vLp2dTe"),
        ("model", "https://example.org/{}/v1", BODY),
        ("url", "https://example.org/v3/{}", HEX[:32]),
        ("url", "https://example.org/v1?key={}&split=test", "hunter"),
        ("url", "https://example.org/v1?code={}", "a8Kq2LLx"),
        ("store", "postgresql://me:{}@host/db", "hunter"),
        ("command", "serve --port 80 --api-key {}", "hunter"),
        ("pem", "-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow"),
    ],
)
def test_a_secret_is_hidden(name, value, secret):
    hidden = parameter(name, text := value.format(secret))
    assert secret not in hidden + repr(params_of({name: text}))
    assert parameter(name, hidden) == hidden


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(
            ("base", model)
            for model in (
                "meta-llama/Meta-Llama-3.1-405B-Instruct-FP8",
                "TheBloke/CapybaraHermes-2.5-Mistral-7B-GPTQ",
                "Qwen2VLForConditionalGeneration",
                "GPTNeoXForSequenceClassification",
                "DeepSeekR1DistillQwen32B",
                "xai-grok-2-vision-1212",
                "sk-learn-logistic-regression",
                "hf_distilbert_base_uncased_v2",
                "ft:gpt-4o-mini-2024-07-18:acme::9pXq3AbZ",
                "us.anthropic.claude-3-5-sonnet-20241022-v2:0",
                "/scratch/Runs/Llama3/SFT/LR3e5/BS128/Step4000",
                f"https://example.org/acme/reader/resolve/{HEX}/model.bin",
                f"s3://bucket/7/{HEX[:32]}/artifacts",
                f"git+https://example.org/acme/reader@{HEX}",
                HEX,
                HEX + HEX[:24],
            )
        ),
        ("revision", HEX[:32]),
        ("data_md5", HEX[:32]),
        ("job_id", f"ftjob-{BODY}"),
        ("url", "https://example.org/v1?api-version=2024-06-01&split=test"),
        ("sort_key", "question_length"),
        ("signature", "nrefs:1|case:mixed|tok:intl"),
        ("pass", "2"),
        ("use_auth_token", "true"),
        ("api_key", ""),
        ("eos_token", "</s>"),
        ("prompt", "You are the bearer of news. Answer key: A"),
    ],
)
def test_the_rest_is_spared(name, value):
    assert parameter(name, value) == value


def test_nearly_every_random_key_is_known_by_its_look():
    draw = random.Random(1)
    keys = ["".join(draw.choices(string.ascii_letters + string.digits, k=32)) for _ in range(1000)]
    assert sum(parameter("other", key) == HIDDEN for key in keys) >= 980


def test_no_way_in_stores_a_key(store):
    key = f"sk-{BODY}"
    details = {"model": f"https://me:{key}@host/m", "params": {"api_key": key, key: 1}, "tags": [key]}
    store.add_truth("d", [{"id": "a", "answers": ["x"]}], note=f"Made with {key}")
    assert [store.ingest("d", {"a": "x"}, **details)[0].stored for _ in range(2)] == [True, False]
    store.annotate("d", "https://host/m", name=key, params={"client": {"azure": key}})
    store.import_logs([{"id": "a", "judge": 1}], dataset="e", **details)
    assert BODY not in repr(sample.tables(store.location))
    assert store.annotate("e", "https://host/m", params={"api_key": ""})[0].params == {HIDDEN: "1"}


def test_the_keys_in_a_released_store_are_hidden(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved_stores.restore(saved_stores.FOLDER / "0001.jsonl", db)
    url = f"'https://me:{BODY}' || run_id || '@host/m'"
    sample.execute(
        db,
        f"insert into es_run_params values (1, 'api_key', '{BODY}'), (1, 'revision', '{HEX}')",
        f"update es_runs set model = {url}, name = {url} || ':1' where dataset_id = 1",
        f"insert into es_run_counters values (1, 'https://me:{BODY}1@host/m', 1), (1, 'https://me:{BODY}2@host/m', 1)",
        f"update es_versions set note = 'With sk-{BODY}' where version_id = 1",
    )
    store = evalstore.open(db)
    if "://" not in db:
        assert BODY not in repr(store.runs("qa"))
    store.upgrade()
    assert BODY not in repr(sample.tables(db))
    assert store.runs("qa")[0].params == {"api_key": HIDDEN, "p": sample.AWKWARD, "revision": HEX}
    assert store.ingest("qa", {"a": "x"}, model="https://host/m")[0].run == "https://host/m:2"
