import pytest

from evalstore.formats.logs.params import params_of, split_arguments, without_secrets
from formats.logs.made_logs import inspect_log, inspect_sample, lm_eval_log, lm_eval_results, read, write


@pytest.mark.parametrize(
    "arguments",
    [
        "api_key=HUSH",
        "token=HUSH",
        "use_auth_token=HUSH",
        "password=HUSH,HUSH",
        "base_url=https://me:HUSH@example.org/v1",
        "base_url=https://me:HU/SH@example.org/v1",
        "base_url=https://example.org/v1?code=HUSH",
        'header={"Authorization": "Bearer HUSH",x=HUSH}',
        'extra={"apiKey": "HUSH", "n": 1}',
        "note=sk-HUSH0123456789abcdef",
        {"client": {"default_headers": {"X-Org": "HUSH"}, "aws_secret_access_key": "HUSH"}},
        {"servers": [{"HF_TOKEN": "HUSH"}], "flags": ["--api-key", "HUSH"]},
        {"command": "serve --api-key HUSH", "more": "a=b,x-api-key=HUSH", "curl": "Authorization: Basic HUSH"},
    ],
)
def test_secrets_are_left_out(arguments):
    given = f"dtype=half,{arguments},seed=1" if isinstance(arguments, str) else arguments | {"dtype": "half", "seed": 1}
    params = params_of(split_arguments(given))
    assert "HU" not in repr(params)
    assert (params["dtype"], params["seed"]) == ("half", "1")


def test_settings_about_tokens_are_no_secrets():
    names = ["max_tokens", "tokenizer", "add_bos_token", "eos_token", "token_limit", "prefix_token_id", "author"]
    assert list(params_of(dict.fromkeys(names, "x"))) == names
    assert without_secrets("ollama/secret-agent:7b") == "ollama/secret-agent:7b"


def test_arguments_as_text_and_as_an_object_give_the_same_parameters():
    as_text = params_of(split_arguments("pretrained=a/b,trust_remote_code=True,gpus=2,"))
    assert as_text == params_of({"pretrained": "a/b", "trust_remote_code": True, "gpus": 2})


def test_a_change_at_the_end_of_a_long_value_shows():
    first, second = (params_of({"chat_template": "x" * 5000 + end})["chat_template"] for end in "ab")
    assert first != second
    assert len(first) < 100


def test_no_secret_reaches_a_run(tmp_path):
    config = {"model": "api", "model_args": "model=https://me:HUSH@example.org/m,api_key=HUSH"}
    write(lm_eval_log(tmp_path), lm_eval_results() | {"config": config})
    spec = {"model_args": {"api_key": "HUSH"}, "model_base_url": "https://HUSH@example.org", "model": "m,token=HUSH"}
    inspect_log(tmp_path / "z.json", [inspect_sample(1)], **spec)
    runs, _ = read(tmp_path)
    assert [run.model for run in runs] == ["https://example.org/m", "m,token=[hidden]"]
    assert "HUSH" not in repr(runs)
