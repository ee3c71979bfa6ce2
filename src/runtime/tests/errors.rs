//! Tests how each CLI's errors are classified.

use serde_json::{Value, json};

use super::{init, read};
use crate::model::ExitReason;
use crate::model::ProviderErrorKind::{Credit, Login, Outage, Program, RateLimit, Refused};
use crate::runtime::errors::ErrorClass::{self, Cooldown, FailAttempt, Unknown};

#[track_caller]
fn assert_classified(runtime: &str, lines: &[Value], code: i32, expected: ErrorClass) {
    let begins =
        [init(), json!({"type": "thread.started", "thread_id": "t"}), json!({"type": "init", "session_id": "s"})];
    let class = match read(runtime, json!({}), &[&begins, lines].concat()).interpret(ExitReason::Exited { code }) {
        ExitReason::ProviderError { provider_error } => Cooldown(provider_error.cause),
        ExitReason::Erred { is_unknown: true, .. } => Unknown,
        ExitReason::Erred { is_unknown: false, .. } => FailAttempt,
        other => panic!("{other:?} after {lines:?}"),
    };
    assert_eq!(class, expected, "{lines:?}");
}

fn claude(status: Option<u16>, code: &str, words: &str) -> Value {
    json!({"type": "result", "subtype": "success", "is_error": true, "terminal_reason": "api_error",
        "api_error_status": status, "api_error": code, "result": words})
}

#[test]
fn claude_codes_errors_are_told_apart() {
    for (status, code, words, expected) in [
        (Some(429), "", "Request rejected", Cooldown(RateLimit)),
        (Some(401), "", "Invalid API key", Cooldown(Login)),
        (None, "no_credential", "Not logged in", Cooldown(Login)),
        (Some(400), "", "Credit balance is too low", Cooldown(Credit)),
        (Some(400), "", "API Error: 400 You have reached your specified API usage limits.", Cooldown(Credit)),
        (Some(400), "", "API Error: 400 You're out of extra usage.", Cooldown(Credit)),
        (Some(400), "org_disabled_credential", "Your key belongs to a disabled organization", Cooldown(Refused)),
        (None, "tls_untrusted_ca", "API Error: Unable to connect to API", Cooldown(Refused)),
        (Some(400), "", "Prompt is too long", FailAttempt),
        (None, "max_output_tokens", "API Error: Claude's response exceeded the maximum", FailAttempt),
        (Some(529), "", "Overloaded", Cooldown(Outage)),
        (None, "connection_failed", "Connection refused", Cooldown(Outage)),
        (None, "something_new", "API Error: Something new", Unknown),
        (Some(418), "", "API Error: 418", Unknown),
    ] {
        assert_classified("claude", &[claude(status, code, words)], 1, expected);
    }
}

#[test]
fn claude_code_gives_some_causes_outside_the_results_own_code() {
    let before = |code: &str| json!({"type": "assistant", "error": code, "message": {"model": "<synthetic>"}});
    assert_classified("claude", &[before("cloud_credential_error"), claude(None, "", "API Error")], 1, Cooldown(Login));
    assert_classified("claude", &[before("server_error"), claude(None, "", "API Error")], 1, Unknown);
    let mut refusal = claude(None, "", "API Error: safeguards flagged this message");
    refusal["stop_reason"] = "refusal".into();
    assert_classified("claude", &[refusal], 1, FailAttempt);
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 5}});
    assert_classified("claude", &[limit, claude(Some(429), "", "You're out of extra usage")], 1, Cooldown(RateLimit));
}

#[test]
fn codexs_errors_are_told_apart() {
    for (message, expected) in [
        ("exceeded retry limit, last status: 429 Too Many Requests", Cooldown(RateLimit)),
        ("rate limit exceeded: Rate limit reached on tokens per min (TPM)", Cooldown(RateLimit)),
        ("You’ve hit your usage limit. Visit the settings to purchase more credits", Cooldown(RateLimit)),
        ("unexpected status 401 Unauthorized: Incorrect API key", Cooldown(Login)),
        ("Quota exceeded. Check your plan and billing details.", Cooldown(Credit)),
        ("Your workspace is out of credits. Add credits to continue.", Cooldown(Credit)),
        ("You hit your spend cap set in your workspace.", Cooldown(Credit)),
        ("Your API project has reached its spend limit.", Cooldown(Credit)),
        ("The 'x' model is not supported when using Codex with a ChatGPT account.", Cooldown(Refused)),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", Cooldown(Refused)),
        ("Selected model is at capacity.", Cooldown(Outage)),
        ("stream disconnected before completion: stream closed before response.completed", Cooldown(Outage)),
        ("stream disconnected before completion: Incomplete response returned, reason: content_filter", FailAttempt),
        ("Codex ran out of room in the model's context window.", FailAttempt),
        ("stream disconnected before completion: Something new", Unknown),
        ("unexpected status 400 Bad Request", Unknown),
    ] {
        assert_classified("codex", &[json!({"type": "turn.failed", "error": {"message": message}})], 1, expected);
    }
}

#[test]
fn geminis_errors_are_told_apart() {
    let quota =
        "You exceeded your current quota, please check your plan and billing details. Quota exceeded for metric";
    for (message, code, expected) in [
        ("…", 173, Cooldown(RateLimit)),
        ("…", 145, Cooldown(Login)),
        ("…", 247, Cooldown(Outage)),
        ("…", 144, Unknown),
        (&format!("{quota}: requests, limit: 10, model: x"), 1, Cooldown(RateLimit)),
        (&format!("{quota}: requests, limit: 0, model: x"), 1, Cooldown(Refused)),
        ("Your project has exceeded its monthly spending cap.", 1, Cooldown(Credit)),
        ("models/x is not found for API version v1beta", 1, Cooldown(Program)),
        ("API key expired. Please renew the API key.", 144, Cooldown(Login)),
        ("User location is not supported for the API use.", 144, Cooldown(Refused)),
    ] {
        let error = json!({"type": "Error", "message": format!("[API Error: {message}]")});
        assert_classified("gemini", &[json!({"type": "result", "status": "error", "error": error})], code, expected);
    }
}

#[test]
fn opencodes_errors_are_told_apart() {
    for (name, data, expected) in [
        ("APIError", json!({"statusCode": 429, "message": "…"}), Cooldown(RateLimit)),
        ("APIError", json!({"statusCode": 429, "responseBody": r#"{"code":"insufficient_quota"}"#}), Cooldown(Credit)),
        ("APIError", json!({"statusCode": 400, "message": "This organization has been disabled."}), Cooldown(Refused)),
        ("APIError", json!({"statusCode": 401, "message": "…"}), Cooldown(Login)),
        ("APIError", json!({"statusCode": 529, "message": "…"}), Cooldown(Outage)),
        ("APIError", json!({"isRetryable": true, "message": "…"}), Cooldown(Outage)),
        ("UnknownError", json!({"message": "self signed certificate"}), Cooldown(Refused)),
        ("ContentFilterError", json!({"message": "The response was blocked"}), FailAttempt),
        ("APIError", json!({"statusCode": 400, "message": "…"}), Unknown),
    ] {
        let error = json!({"type": "error", "sessionID": "s", "error": {"name": name, "data": data}});
        assert_classified("opencode", &[error], 1, expected);
    }
}
