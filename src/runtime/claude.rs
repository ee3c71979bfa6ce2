//! Claude Code: `claude -p`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::adapter::{self, Adapter, Call, Home, Invocation, Login, Traits, count, items, text};
use super::errors::{Class, classify};
use super::run::{Finish, Run};
use super::tally::{Tally, Usage};
use crate::model::text::{excerpt, last_bytes};
use crate::model::{Access, Cli, ProviderError, ProviderErrorKind, Tokens, UsageWindow};

pub struct Claude;

/// A rule for `Bash` does not cover `PowerShell`, and the user's own settings may allow any of these.
const COMMAND_TOOLS: [&str; 3] = ["Bash", "PowerShell", "Monitor"];
const EDIT_TOOLS: [&str; 3] = ["Edit", "Write", "NotebookEdit"];
const WEB_TOOLS: [&str; 2] = ["WebFetch", "WebSearch"];

/// Tells `aos hook` the run's `access`.
pub const ACCESS_VARIABLE: &str = "AOS_ACCESS";

const HOOK_EVENTS: [&str; 14] = [
    "SessionStart",
    "SessionEnd",
    "UserPromptSubmit",
    "PreToolUse",
    "PostToolUse",
    "PostToolUseFailure",
    "PostToolBatch",
    "PermissionRequest",
    "Notification",
    "SubagentStart",
    "SubagentStop",
    "Stop",
    "StopFailure",
    "Interrupt",
];
const HOOK_TIMEOUT_S: u32 = 10;

/// The settings that have it run `aos hook`. With `args`, it starts no shell.
pub fn hook_settings(aos: &str) -> Value {
    let hook = json!([{"hooks": [{"type": "command", "command": aos, "args": ["hook"], "timeout": HOOK_TIMEOUT_S}]}]);
    json!({"hooks": Value::from_iter(HOOK_EVENTS.map(|event| (event, hook.clone())))})
}

impl Adapter for Claude {
    fn traits(&self) -> &'static Traits {
        &Traits {
            title: "Claude Code",
            tested_version: "2.1.358",
            reports_dollars: true,
            api_keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
            login_command: "claude auth login",
            login_probe: &["auth", "status"],
            session_folder: "${CLAUDE_CONFIG_DIR:-$HOME/.claude}/projects",
        }
    }

    fn caveats(&self, cli: &Cli) -> Vec<&'static str> {
        let is_open = cli.access == Access::Full && !cli.network;
        let has = |flag: &str| cli.args.iter().any(|word| word.split('=').next() == Some(flag));
        let caveats = [
            (is_open, "its web tools are off, but its commands can still reach the network"),
            (has("--settings"), "your `--settings` replaces ours, so the watchdog needs `aos integrate claude`"),
            (has("--bare"), "`--bare` turns hooks off, and with them the watchdog"),
        ];
        caveats.into_iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat).collect()
    }

    fn login(&self, probe: Option<&str>) -> Login {
        if probe.is_some() { Login::Present } else { Login::Missing }
    }

    fn home(&self) -> Home {
        let settings = ["settings.json", "CLAUDE.md", "agents", "commands", "hooks", "plugins", "rules", "skills"];
        Home {
            files: vec![adapter::home_folder("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
            ..Home::in_one(home(), &settings)
        }
    }

    /// Tools are allowed by name, since skipping permissions is refused to root.
    fn invocation(&self, call: &Call) -> Invocation {
        let (mut allowed, mut denied) = match call.cli.access {
            Access::Full => (vec!["Read", "Bash"], vec![]),
            Access::Edit => (vec!["Read"], COMMAND_TOOLS.to_vec()),
            Access::Read => (vec!["Read"], [COMMAND_TOOLS, EDIT_TOOLS].concat()),
        };
        (if call.cli.network { &mut allowed } else { &mut denied }).extend(WEB_TOOLS);
        // By default it ends its background subagents after a while. The task's own limits bound that wait.
        let mut line = Invocation {
            variables: vec![("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "0".into())],
            ..Invocation::default()
        };
        line.variables.push((ACCESS_VARIABLE, text(&json!(call.cli.access)).into()));
        line.add(["-p", "--output-format", "stream-json", "--verbose", "--permission-mode", "acceptEdits"])
            // A job finds this very `aos` first on its PATH.
            .add(["--settings", &hook_settings("aos").to_string()])
            .each("--allowedTools", [allowed.join(",")])
            .each("--disallowedTools", (!denied.is_empty()).then(|| denied.join(",")))
            .each("--add-dir", call.folders)
            .each("--model", &call.cli.model)
            .each("--max-budget-usd", call.allowance.map(|usd| f64::from(usd).to_string()))
            .each("--resume", call.session)
            .add(&call.cli.args);
        line
    }

    fn read(&self, record: &Value, run: &mut Run) {
        match (text(&record["type"]), text(&record["subtype"])) {
            ("system", "init") => {
                run.begins(text(&record["session_id"]), record["model"].as_str());
                // The end of a background task begins another turn, which has a result of its own.
                run.finish.take_if(|finish| *finish == Finish::Done);
            }
            ("system", "background_tasks_changed") => run.still_running = background_tasks(record),
            ("system", "task_notification") if record["status"] == "stopped" && run.finish == Some(Finish::Done) => {
                if let Some(name) = run.still_running.get(text(&record["task_id"])) {
                    run.stops_short(&format!("`{name}` was ended while it ran in the background"));
                }
            }
            ("system", "permission_denied") => read_denial(record, run),
            ("system", "api_retry") => read_retry(record, run),
            ("rate_limit_event", _) => read_limits(&record["rate_limit_info"], run),
            ("assistant", _) if record["message"]["model"] == "<synthetic>" => {
                run.error_code = text(&record["error"]).into()
            }
            ("assistant", _) => read_message(record, run),
            ("user", _) => {
                for block in items(&record["message"]["content"]).iter().filter(|block| block["type"] == "tool_result")
                {
                    let parts = || items(&block["content"]).iter().map(|part| text(&part["text"])).collect::<String>();
                    run.tool_gives(
                        &block["content"].as_str().map_or_else(parts, String::from),
                        block["is_error"] == true,
                    );
                }
            }
            ("result", _) => read_result(record, run),
            _ => {}
        }
    }

    fn session_file(&self, session: &str) -> Option<(PathBuf, Option<PathBuf>)> {
        let mut projects = adapter::entries(&home().join("projects"));
        let project = projects.find(|project| project.join(format!("{session}.jsonl")).is_file())?;
        Some((project.join(format!("{session}.jsonl")), Some(project.join(session).join("subagents"))))
    }

    /// The stream gives only a call's opening count and leaves out some of a subagent's calls.
    /// After SIGTERM it has no result, but this file has the cost.
    fn read_session(&self, record: &Value, is_earlier: bool, run: &mut Run) {
        match text(&record["type"]) {
            "assistant" if !is_earlier => count_call(&record["message"], run),
            "cost-state" => {
                let mut totals = by_model(&record["modelUsage"], run);
                // This record does not say which of its figures is the guess.
                if record["hasUnknownModelCost"] == true {
                    totals.iter_mut().for_each(|usage| usage.usd = None);
                }
                run.tally.state(totals, is_earlier);
            }
            _ => {}
        }
    }
}

fn home() -> PathBuf {
    adapter::home_folder("CLAUDE_CONFIG_DIR", ".claude")
}

/// Those of a `background_tasks_changed` record, by id. An ambient task only watches, and is no part of the work.
pub fn background_tasks(record: &Value) -> BTreeMap<String, String> {
    let work = items(&record["tasks"]).iter().filter(|task| task["ambient"] != true);
    work.map(|task| (text(&task["task_id"]).to_owned(), text(&task["description"]).to_owned())).collect()
}

/// A tool that is allowed can still be denied one file or command, and then the tool's name alone explains nothing.
fn read_denial(record: &Value, run: &mut Run) {
    let (tool, message) = (text(&record["tool_name"]), text(&record["message"]));
    let file = message.strip_suffix(" which is a sensitive file.").and_then(|start| start.split_once(" to edit "));
    if let Some((_, file)) = file {
        run.is_denied(&format!("{tool} on {}, which Claude Code protects", last_bytes(file, 80)));
    } else if let Some((_, commands)) = message.split_once("require approval: ") {
        run.is_denied(&format!("{tool} for `{}`, which Claude Code asks a person about", excerpt(commands, 80)));
    } else {
        run.is_denied(tool);
    }
}

fn count_call(message: &Value, run: &mut Run) {
    let usage = &message["usage"];
    let cache_write_1h = count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]);
    let tokens = Tokens {
        input: count(&usage["input_tokens"]),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]).saturating_sub(cache_write_1h),
        cache_write_1h,
        output: count(&usage["output_tokens"]),
    };
    run.tally
        .call(text(&message["id"]), Usage { model: message["model"].as_str().map(String::from), tokens, usd: None });
}

fn by_model(models: &Value, run: &mut Run) -> Vec<Usage> {
    let mut totals = Vec::new();
    for (model, usage) in models.as_object().into_iter().flatten() {
        let cache_write_1h = count(&usage["cacheCreationEphemeral1hInputTokens"]);
        let tokens = Tokens {
            input: count(&usage["inputTokens"]),
            cache_read: count(&usage["cacheReadInputTokens"]),
            cache_write: count(&usage["cacheCreationInputTokens"]).saturating_sub(cache_write_1h),
            cache_write_1h,
            output: count(&usage["outputTokens"]),
        };
        // For a model that it does not know, it gives the price of its own default.
        let usd = if usage["costBasis"] == "unknown" { None } else { adapter::own_dollars(&usage["costUSD"], run) };
        totals.push(Usage { model: Some(model.clone()), tokens, usd });
    }
    totals
}

/// A healthy run on a subscription prints these too, as `allowed`.
fn read_limits(limits: &Value, run: &mut Run) {
    let window = |kind: &str, window: &Value| {
        let name = kind.replace("five_hour", "5-hour").replace("seven_day", "weekly").replace('_', " ");
        adapter::usage_window(&name, window["utilization"].as_f64().map(|share| share * 100.0), &window["resetsAt"])
    };
    let all = limits["unifiedWindows"].as_object().into_iter().flatten().map(|(kind, each)| (kind.as_str(), each));
    let all = [(text(&limits["rateLimitType"]), limits)].into_iter().chain(all);
    // Overage is paid for by use, and is no part of the subscription.
    let windows = all.filter(|(kind, _)| *kind != "overage").filter_map(|(kind, each)| window(kind, each));
    UsageWindow::update(&mut run.account.usage_windows, windows);
    if limits["status"] == "rejected" && limits["isUsingOverage"] != true {
        run.provider_error = Some(ProviderError::new(ProviderErrorKind::RateLimit, "its plan's limit"));
        run.resets_at(adapter::time_in_seconds(&limits["resetsAt"]));
    }
}

fn read_message(record: &Value, run: &mut Run) {
    count_call(&record["message"], run);
    let whose = if record["parent_tool_use_id"].is_string() { "subagent: " } else { "" };
    for block in items(&record["message"]["content"]) {
        match text(&block["type"]) {
            "text" if whose.is_empty() => run.says(text(&block["text"])),
            "tool_use" => run.uses_tool(&format!("{whose}{}", text(&block["name"])), &block["input"]),
            _ => {}
        }
    }
}

fn read_retry(record: &Value, run: &mut Run) {
    let status = record["error_status"].as_u64();
    let code = text(&record["error"]);
    let cause = classify(status, &[code]).cause().unwrap_or(ProviderErrorKind::Outage);
    let reason = match status {
        Some(status) => format!("{code} ({status})"),
        None if cause == ProviderErrorKind::Outage => "no connection".into(),
        None => code.into(),
    };
    run.retries(ProviderError::new(cause, &reason), !cause.is_temporary() || status.is_none());
}

/// Why the turn of a result that is no error ended before the model had finished, if it did.
pub fn early_stop(result: &Value) -> Option<&str> {
    const FINISHED: [&str; 2] = ["completed", "stop_hook_prevented"];
    const CUT_OFF: [&str; 3] = ["max_tokens", "refusal", "model_context_window_exceeded"];
    let of_turn = result["terminal_reason"].as_str().filter(|reason| !FINISHED.contains(reason));
    of_turn.or(result["stop_reason"].as_str().filter(|reason| CUT_OFF.contains(reason)))
}

/// Its totals cover the whole session, subagents included, which `usage` does not. An API error has the subtype `success`.
fn read_result(record: &Value, run: &mut Run) {
    let totals = by_model(&record["modelUsage"], run);
    let own_share = &record["model_usage_since_last_result"];
    if own_share.is_object() && count(&record["result_index"]) == 0 {
        let own_share = by_model(own_share, run);
        run.tally.state(Tally::less(&totals, &own_share), true);
    }
    run.tally.state(totals, false);
    for tool in items(&record["permission_denials"]).iter().map(|denial| text(&denial["tool_name"])) {
        if !run.account.denied.iter().any(|denial| denial.split(' ').next() == Some(tool)) {
            run.is_denied(tool);
        }
    }
    let words = record["result"].as_str().unwrap_or(text(&record["errors"][0]));
    if record["is_error"] != true {
        match early_stop(record) {
            Some(reason) => run.stops_short(&format!("its turn ended with `{reason}`")),
            None => run.is_done(),
        }
        words.clone_into(&mut run.words);
        if let Some(name) = run.still_running.values().next() {
            run.activity = Some(format!("waiting for {name}"));
        }
    } else if record["subtype"] == "error_max_budget_usd" {
        run.note(words);
        run.finish = Some(Finish::Capped);
    } else {
        read_error(record, words, run);
    }
}

fn read_error(result: &Value, words: &str, run: &mut Run) {
    let status = result["api_error_status"].as_u64();
    let reset = run.provider_error.as_ref().and_then(|announced| announced.until);
    let [code, tx, stop] = ["api_error", "terminal_reason", "stop_reason"].map(|key| text(&result[key]));
    let class = match (status, reset) {
        // The plan's own window opens again, even if the words are about extra usage that has run out.
        (Some(429), Some(_)) => Class::Hold(ProviderErrorKind::RateLimit),
        _ => classify(status, &[code, tx, stop, &run.error_code, words]),
    };
    run.fails(words, class);
    run.resets_at(reset);
}
