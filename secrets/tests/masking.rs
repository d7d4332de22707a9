//! What is masked, and what stays readable. Remembered secrets are shared by all tests, so each has its own.

use secrets::{Stream, first_masked, mask, mask_variable, mask_words, remember_variable, to_json};
use serde_json::json;

/// `«` and `»` enclose what must go.
#[track_caller]
fn assert_masks(marked: &str) {
    let text = marked.replace(['«', '»'], "");
    let parts = marked.split(['«', '»']).step_by(2);
    let masked = parts.collect::<Vec<_>>().join("***");
    assert_eq!(mask(&text), masked);
    assert_eq!(mask(&masked), masked);
}

#[test]
fn secrets_are_masked_by_place_and_by_shape() {
    [
        "HF_TOKEN=«abc» serve",
        "OPENAI_KEY=«abc» DB_PASS=«p$w/d» GH_PAT=«abc» HF_TOKEN_READ=«abc» PGPASSWORD=«abc»",
        "AZURE_KEY_2=«abc» clientSecret=«abc» INPUT_TOKEN=«a1b2c3d4e5» KEY_FOR_CI=«a1b2c3d4e5»",
        r#"export DB_PASSWORD="«two words; \"and\" more»"; serve"#,
        "${HF_TOKEN:-«abc»}",
        "serve --api-key '«k3y»' --port 1",
        r"--serve 'serve --api-key '\''«k3y k4y»'\'' --port 1'",
        "--api-key=«k3y»",
        "--api-key «k3y» «k4y» '«secondkey»' --port 1",
        "--api-key «k3y»,«k4y» org/model 2>&1",
        "--api-key \"$FIRST\" «k4y» >log",
        "--hf-token «k3y» model-name",
        "{'api_key': ['«k3y»', '«k4y»'], 'port': 1}",
        "['serve', '--api-key', '«k3y»', '«k4y»', '--port', '1']",
        "Namespace(api_key=['«k3y»'], hf_token=None, port=1)",
        r#"{"password":"«k3y»","next":"\"db_pass\": \"«k4y»\"\nHF_TOKEN=«k5y»\n"}"#,
        "-H 'Authorization: Bearer «k3y»' -H 'X-Api-Key: «k3y»'",
        "https://«me:pw»@example.com/x.git@main",
        "http://«me:a$b/c»@127.0.0.1:9 http://«me:p@ss»@proxy/ http://«me:12/ab»@example.com",
        "https://«me@example.com:pw»@example.com redis://«:pw»@cache",
        "got «hf_abcdefghijklmnopqrstuvwx».",
        "got «ghs_1234567_eyJhbGciOiJSUzI1NiJ9.eyJpc3MiOiIxIn0.c2ln-bmF0_dXJl».",
        "\x1b[32m«hf_abcdefghijklmnopqrstuvwx»\x1b[0m a%3D«hf_abcdefghijklmnopqrstuvwx»",
        "  api_key: «abcd1234ef»\nx-api-key: «0123456789abcdef01234567»",
        "HF_TOKEN = '«abc»'",
        "docker login -u me -p «k3y» nvcr.io; llama-server -hft «k3y»; curl -u me:«k3y» x",
        "https://example.com/a?X-Amz-Signature=«0123abcd»&b=1",
        "-----BEGIN RSA PRIVATE KEY-----«\nabc\n»-----END RSA",
        "https_proxy=«me:pw»@proxy.example:3128 curl -x «me:p@ss»@10.0.0.1",
        "http://«me:123/pw»@proxy https://«t0ken»@example.com/x",
        "Authorization: ApiKey «k3y»\nAuthorization: Bearer «sk-no-key-is-required-here»",
        "password: «abc05!x»\napi-key: «9abcdef»\npip_token: «abc123»",
        "-H 'Cookie: «session=abc; other=def»' x",
        "got «sk-proj-a1B2c3D4e5F6g7H8i9J0k1L2»",
        "login me password «abc05x»\nHF_TOKEN\t«abc05x»",
        "né TOKEN=«clé» à",
    ]
    .into_iter()
    .for_each(assert_masks);
}

#[test]
fn an_engine_s_ordinary_words_are_left_alone() {
    [
        "--max-num-batched-tokens 8192 --tokenizer big --eos-token 2 --pad-token '<|end|>'",
        "--long-prefill-token-threshold 2048 --speculative-token-map map.pt eos_token_id=128009 MODEL_KEY=llama-8b",
        "ms_per_token=12.5 TOKENIZERS_PARALLELISM=false MAX_TOKENS=4096 MAX_TOKEN=4096",
        "KEY_CACHE_TYPE=q8_0 KEY_CACHE=bfloat16 VLLM_ENABLE_FUSION_PASS=1 NUM_KEY_VALUE_HEADS=8",
        "PATH=/usr/bin PWD=/srv/Work PYTHONPATH=lib PATCH=fix.diff BYPASS=all SSH_AUTH_SOCK=agent",
        "HF_TOKEN_PATH=token SSL_KEY=/etc/tls.key --api-key-env MY_KEY --ssl-keyfile a.pem",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=1 CACHE_KEY=0123456789abcdef0123 TOKEN_DISPATCHER=alltoall",
        r#"-O '{"pass_config": {"enable_fusion": true}, "key": "0123456789abcdef0123"}'"#,
        r#"{"hf_token": 12, "command": "echo HF_TOKEN=", "author": "somebody"}"#,
        "--api-key \"$KEY\" --hf-token --verbose --api-key <KEY> TOKEN=$(cat file)",
        "--api-key ***#1a2b3c4d differs between the sides",
        "ssh://git@example.com/x.git https://me:${PASSWORD}@example.com",
        "https://example.com:8443/x.git@v1.2 docker://ubuntu:24.04@sha256:abcd",
        "Time to first token: 1234.56ms; secret: required; token = tokenizer.convert_ids_to_tokens(ids); docker run -p 80:80",
        "sk-fix-attention-kernel-one sk-learn-upgrade-to-version-2",
        "https://git@example.com/x.git ssh://me@example.com git@example.com:org/x.git@v1.2",
        "mailto:me@example.com ubuntu:24.04@sha256:1234 http://forge:8443/x.git@main",
        "prefill_token=2048 ms_token=1.2e-5 batch_token: 1234.56ms --chunk-token 512",
        "--data prompt_tokens=256,output_tokens=128 missing_keys=['model.layers.0.weight']",
        "auth: handle_missing_authorization_header",
    ]
    .into_iter()
    .for_each(assert_masks);
}

#[track_caller]
fn assert_variables(names: &str, value: &str, shown: &str) {
    for name in names.split_whitespace() {
        assert_eq!(mask_variable(name, value), shown, "{name}");
        assert_eq!(mask(&format!("{name}={value}")), format!("{name}={shown}"));
    }
}

#[test]
fn no_other_word_of_a_name_clears_a_secret() {
    let plain = "GPG_KEY BUILD_KEY RUN_KEY HF_TOKENS DBPASS OPENAIKEY PRIVKEY AUTHORIZATION JWT
        DB_PASS_MAIN MIN_IO_SECRET GH_PAT_CI NO_PROXY_PASSWORD PIP_TOKEN REDIS_AUTH";
    let doubtful = "OPENAI_KEYS API_KEY_BACKEND SECRET_URL DB_PASSWORD_ENV MODEL_KEY CACHE_KEY
        NEW_TOKEN MAX_TOKENS";
    for value in ["madeup7Qx9Lm2Zr8Tk4Wv11", "madeup-Pw1", "hunter2"] {
        assert_variables(&format!("{plain} {doubtful}"), value, "***");
    }
    assert_variables(plain, "letmein", "***");
    assert_variables(doubtful, "greedy", "greedy");
    assert_variables("HF_TOKEN DB_PASS", "4096", "***");
    assert_eq!(mask_variable("https_proxy", "me:pw@proxy"), "***");
}

#[test]
fn a_value_that_is_plainly_a_setting_is_shown() {
    for value in ["1", "512", "131072", "16k"] {
        assert_variables("PREFILL_TOKEN BATCH_TOKEN DECODE_TOKEN TOKEN", value, value);
    }
    for value in ["q8_0", "Q4_K_M", "greedy", "org/Model2.5-7B", "/a/B"] {
        assert_variables("KV_KEY SECOND_PASS MODEL_KEY HF_TOKEN_PATH", value, value);
    }
    assert_variables("RAY_AUTH", "disabled", "disabled");
    let words = ["--chunk-token", "512", "--reasoning-end-token", "</think>"];
    assert_eq!(mask_words(&words), words);
}

#[test]
fn stored_digests_stay_whole() {
    let digest = "0123456789abcdef0123";
    let document =
        json!({"key": digest, "recipe_key": digest, "a/special_tokens_map.json": digest});
    assert_eq!(to_json(&document).unwrap(), document.to_string());
}

#[test]
fn a_secret_once_seen_is_masked_however_it_is_spelled() {
    secrets::remember_from("--api-key open-sesame second-sesame http://me:url%2Fsesame@proxy");
    remember_variable("MY_SECRET", r#"it's a/b&"c"\é"#);
    remember_variable("DEPLOY_KEY", "first-line-of-it\nsecond-line-of-it");
    [
        "using «open-sesame», «second-sesame», «url%2Fsesame» and «url/sesame»",
        r#"«it's a/b&"c"\é» «it's a\/b&\"c\"\\\u00e9» '«it'\''s a/b&"c"\é»'"#,
        "«it%27s+a%2fb%26%22c%22%5C%C3%A9» «it&#39;s a/b&amp;&quot;c&quot;\\é»",
        "> «second-line-of-it»",
    ]
    .into_iter()
    .for_each(assert_masks);
}

#[test]
fn a_short_numeric_or_everyday_value_is_masked_only_where_it_is_a_secret() {
    for value in ["EMPTY", "20480000", "ubuntu"] {
        remember_variable("DB_PASSWORD", value);
        assert_eq!(mask_variable("DB_PASSWORD", value), "***");
    }
    for word in [
        "sglang",
        "benchmark",
        "perfbisect",
        "throughput",
        "llama.cpp",
        "v0.20.0",
    ] {
        remember_variable("X_KEY", word);
    }
    secrets::remember_from("https://jsmith2@example.com/x.git");
    let untouched = "python -m sglang.launch_server benchmark.py /home/ubuntu/ /home/jsmith2/ throughput=1 v0.20.0\n";
    assert_masks(untouched);
    assert_eq!(streamed(untouched, 7), untouched);
    assert_masks(
        "EMPTY after 20480000 tokens: perfbisect run --engine llama.cpp --metric throughput",
    );
    assert_masks("password: «ubuntu», login me password «ubuntu»");
    assert_eq!(
        streamed("logged in with ubuntu.", 7),
        "logged in with ***.\n"
    );
}

#[test]
fn a_word_is_masked_for_the_flag_before_it() {
    let words = [
        "--api-key",
        "a",
        "b",
        "--env",
        "DB_PASS=c d;e",
        "--hf-token",
        "f",
        "model",
    ];
    let masked = [
        "--api-key",
        "***",
        "***",
        "--env",
        "DB_PASS=***",
        "--hf-token",
        "***",
        "model",
    ];
    assert_eq!(mask_words(&words), masked);
    let document =
        |words, secret| json!({"args": words, "env": [["GH_PAT", secret]], "env.A_KEY": secret});
    assert_eq!(
        to_json(&document(words, "g")).unwrap(),
        document(masked, "***").to_string()
    );
}

#[test]
fn a_mask_is_noticed_where_it_stands_for_a_secret() {
    for (word, is_masked) in [
        ("HF_TOKEN=***", true),
        ("serve --api-key ***", true),
        ("https://***@example.com", true),
        ("echo *** done ***", false),
    ] {
        assert_eq!(
            first_masked(&[word.to_owned()]).is_some(),
            is_masked,
            "{word}"
        );
    }
}

fn streamed(text: &str, piece: usize) -> String {
    let mut stream = Stream::default();
    let pieces = text.as_bytes().chunks(piece);
    pieces.map(|piece| stream.push(piece)).collect::<String>() + &stream.finish()
}

#[test]
fn a_stream_is_masked_alike_wherever_it_is_cut() {
    let text = "é HF_TOKEN=abcdef\n-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----\nend\n";
    for piece in 1..text.len() {
        assert_eq!(streamed(text, piece), mask(text), "in pieces of {piece}");
    }
    let endless = format!("{} HF_TOKEN=abcdef", ".".repeat(400)).repeat(3000);
    assert!(streamed(&endless, 4099) == mask(&endless) + "\n");
}
