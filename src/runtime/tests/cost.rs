//! Tests how a run's tokens are counted and priced.

use serde_json::{Value, json};

use super::{init, message, read, result};
use crate::runtime::Reader;

fn thread() -> Value {
    json!({"type": "thread.started", "thread_id": "t"})
}

/// Codex's session file has a line for each call, and then the totals.
fn codex(prices: Value, calls: &[(&str, u64)]) -> Reader {
    let (mut reader, mut total) = (read("codex", prices, &[thread()]), 0);
    for (n, (model, input)) in calls.iter().enumerate() {
        total += input;
        let call = json!({"response_id": n.to_string(), "model": model, "usage": {"input_tokens": input}});
        let count = json!({"type": "token_count", "info": {"total_token_usage": {"input_tokens": total}}});
        reader.take_session_line(&json!({"type": "turn_context", "payload": {"model": model}}).to_string());
        reader.take_session_line(&json!({"type": "token_usage_record", "payload": call}).to_string());
        reader.take_session_line(&json!({"type": "event_msg", "payload": count}).to_string());
    }
    reader
}

fn dollars(reader: &Reader) -> f64 {
    reader.spend().usd.unwrap().into()
}

fn unknown_models(mut reader: Reader) -> Vec<String> {
    reader.read_remaining_output();
    reader.run_info().unknown_models.clone()
}

#[test]
fn only_a_call_with_a_long_prompt_pays_the_long_context_price() {
    let long = json!({"above_tokens": 200_000, "input": 2, "output": 0});
    let prices = json!({"m": {"input": 1, "output": 0, "long_context": long}});
    assert_eq!(dollars(&codex(prices.clone(), &[("m", 200_000), ("m", 200_000)])), 0.4);
    assert_eq!(dollars(&codex(prices, &[("m", 100_000), ("m", 300_000)])), 0.7);
}

#[test]
fn each_kind_of_token_has_its_own_rate() {
    let prices =
        json!({"opus": {"input": 1, "output": 10, "cache_read": 100, "cache_write": 1000, "cache_write_1h": 10_000}});
    let usage = json!({"input_tokens": 1, "output_tokens": 2, "cache_read_input_tokens": 3,
        "cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 5}});
    let call = json!({"type": "assistant", "message": {"id": "m", "model": "opus", "usage": usage}});
    assert_eq!(dollars(&read("claude", prices, &[init(), call])), 0.054321);

    let usage = json!({"input_tokens": 4000, "cached_input_tokens": 1000, "output_tokens": 200});
    let lines = [thread(), json!({"type": "turn.completed", "usage": usage})];
    let prices = json!({"*": {"input": 100, "cache_read": 10, "output": 1000}});
    assert_eq!(read("codex", prices, &lines).spend().to_string(), "about $0.51, 4,200 tokens");
}

#[test]
fn an_unknown_model_is_counted_at_the_cautious_price_beside_a_known_one() {
    let reader = codex(json!({"known": {"input": 1, "output": 1}}), &[("known", 100_000), ("novel", 100_000)]);
    assert_eq!(reader.spend().to_string(), "about $1.10, 200,000 tokens");
    assert_eq!(unknown_models(reader), ["novel"]);
    assert!(unknown_models(codex(json!({}), &[("gpt-5", 1000)])).is_empty());
}

#[test]
fn gemini_is_charged_for_the_calls_that_only_its_totals_have() {
    let long = json!({"above_tokens": 200_000, "input": 2, "output": 0});
    let prices = json!({"pro": {"input": 1, "output": 0, "long_context": long}, "router": {"input": 1, "output": 0}});
    let tokens = |count: u64| json!({"input_tokens": count, "total_tokens": count});
    let stats = json!({"models": {"pro": tokens(400_000), "router": tokens(50_000)}});
    let mut reader = read("gemini", prices, &[json!({"type": "result", "status": "success", "stats": stats})]);
    reader.take_session_line(
        &json!({"id": "1", "model": "pro", "tokens": {"input": 300_000, "total": 300_000}}).to_string(),
    );
    assert_eq!(dollars(&reader), 0.75);
}

fn claude_says(prices: Value, usd: f64, basis: &str) -> Reader {
    let usage = json!({"opus": {"inputTokens": 100_000, "costUSD": usd, "costBasis": basis}});
    read("claude", prices, &[init(), json!({"type": "result", "is_error": false, "modelUsage": usage})])
}

#[test]
fn a_figure_that_is_a_guess_zero_or_negative_gives_way_to_the_price() {
    for (usd, basis) in [(0.25, "unknown"), (0.0, "list"), (-3.0, "list")] {
        assert_eq!(claude_says(json!({}), usd, basis).spend().to_string(), "about $1.00, 100,000 tokens");
    }
    assert!(claude_says(json!({}), -3.0, "list").new_transcript().contains("its cost of -3 dollars is refused"));
    let step = |id: &str, cost: f64| json!({"type": "step_finish", "sessionID": "s", "part": {"id": id, "cost": cost, "tokens": {"input": 10_000}}});
    let opencode = |steps: &[Value]| read("opencode", json!({}), steps).spend().to_string();
    assert_eq!(opencode(&[step("a", 0.25), step("b", 0.5)]), "$0.75, 20,000 tokens");
    assert_eq!(opencode(&[step("a", 0.25), step("b", 0.0), step("c", -1.0)]), "about $0.45, 30,000 tokens");
}

#[test]
fn a_model_that_the_user_prices_at_zero_is_free_whatever_the_cli_says() {
    let free = json!({"opus": {"input": 0, "output": 0}});
    assert_eq!(claude_says(free, 0.25, "list").spend().to_string(), "$0.00, 100,000 tokens");
}

#[test]
fn a_model_that_claude_code_prices_itself_is_not_unknown() {
    assert_eq!(unknown_models(read("claude", json!({}), &[init(), message("m", json!({}))])), ["opus"]);
    assert!(unknown_models(read("claude", json!({}), &[init(), message("m", json!({})), result(0, 1, 1)])).is_empty());
}

#[test]
fn the_usage_windows_of_a_subscription_are_read() {
    let windows = |reader: &Reader| -> Vec<String> {
        let all = reader.run_info().usage_windows.iter();
        all.map(|window| format!("{} {} {}", window.name, window.used_percent, window.resets_at.millis())).collect()
    };
    let event = |used: f64| {
        let all = json!({"five_hour": {"utilization": used, "resetsAt": 5}, "seven_day": {"utilization": 0.1, "resetsAt": 7},
            "absurd": {"utilization": 0.1, "resetsAt": i64::MAX}});
        json!({"type": "rate_limit_event", "rate_limit_info": {"status": "allowed", "unifiedWindows": all}})
    };
    assert_eq!(windows(&read("claude", json!({}), &[event(0.2), event(0.29)])), ["5-hour 29 5000", "weekly 10 7000"]);

    let mut reader = read("codex", json!({}), &[thread()]);
    let limits = json!({"primary": {"used_percent": 42.4, "window_minutes": 300, "resets_at": 5}, "secondary": null});
    reader.take_session_line(&json!({"payload": {"type": "token_count", "rate_limits": limits}}).to_string());
    assert_eq!(windows(&reader), ["5-hour 42 5000"]);
}
