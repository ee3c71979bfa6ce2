//! Codex: `codex exec`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::adapter::{self, Adapter, Call, Home, Invocation, Login, Traits, count, items, text};
use super::errors::{Class, classify};
use super::run::Run;
use super::tally::Usage;
use crate::model::{Access, Cli, ProviderError, ProviderErrorKind, Timestamp, Tokens, UsageWindow};
use crate::store::clock;

pub struct Codex;

impl Adapter for Codex {
    fn traits(&self) -> &'static Traits {
        &Traits {
            title: "Codex",
            tested_version: "0.177.3",
            reports_dollars: false,
            api_keys: &["CODEX_API_KEY", "OPENAI_API_KEY"],
            login_command: "codex login",
            login_probe: &["login", "status"],
            session_folder: "${CODEX_HOME:-$HOME/.codex}/sessions",
        }
    }

    fn caveats(&self, cli: &Cli) -> Vec<&'static str> {
        let sandbox = match cli.access {
            Access::Full => "a sandbox keeps its writes to the workspace, its artifacts and temporary files",
            Access::Edit => "it reads files by running commands, so those stay on, inside its own sandbox",
            Access::Read => "it can still run commands, inside its own read-only sandbox",
        };
        vec![sandbox, "its subagents are off, since their usage is not reported"]
    }

    fn login(&self, probe: Option<&str>) -> Login {
        let config = std::fs::read_to_string(home().join("config.toml")).unwrap_or_default();
        match config.parse::<toml::Table>().is_ok_and(|config| config.contains_key("model_provider")) {
            _ if probe.is_some() || adapter::is_set("CODEX_API_KEY") => Login::Present,
            true => Login::Unknown,
            false => Login::Missing,
        }
    }

    fn home(&self) -> Home {
        Home::in_one(home(), &["config.toml", "hooks.json", "AGENTS.md", "hooks", "rules", "skills"])
    }

    fn invocation(&self, call: &Call) -> Invocation {
        let writes = call.cli.access > Access::Read;
        let network = format!("sandbox_workspace_write.network_access={}", call.cli.network);
        let sandbox = match writes {
            // Its own cannot always start inside ours, so it is kept only where it forbids more.
            true if call.is_confined && call.cli.network => "danger-full-access",
            true => "workspace-write",
            false => "read-only",
        };
        let mut line = Invocation::default();
        line.add(["exec", "--json", "--skip-git-repo-check"])
            .each("--sandbox", [sandbox])
            // A login shell would reset PATH, and lose `aos`.
            .each(
                "--config",
                ["approval_policy=\"never\"", "allow_login_shell=false", "agents.enabled=false", &network],
            )
            .each("--config", (!call.cli.network).then_some("web_search=\"disabled\""))
            .each("--add-dir", call.folders.iter().filter(|_| writes))
            .each("--model", &call.cli.model)
            .add(&call.cli.args)
            .each("resume", call.session)
            .add(["-"]);
        line
    }

    fn read(&self, record: &Value, run: &mut Run) {
        let item = &record["item"];
        if record["type"] == "item.completed" {
            run.still_running.remove(text(&item["id"]));
        }
        match (text(&record["type"]), text(&item["type"])) {
            ("thread.started", _) => run.begins(text(&record["thread_id"]), None),
            ("item.started", "command_execution") => {
                run.uses_tool("shell", item);
                // A slow command goes on while the model does, and Codex ends it with the turn.
                run.still_running.insert(text(&item["id"]).into(), text(&item["command"]).into());
            }
            ("item.started", "mcp_tool_call") => run.uses_tool(text(&item["tool"]), &item["arguments"]),
            ("item.completed", "web_search") => run.uses_tool("search", item),
            ("item.completed", "file_change") => {
                items(&item["changes"]).iter().for_each(|change| run.uses_tool(text(&change["kind"]), change));
            }
            ("item.completed", "command_execution") if item["status"] == "declined" => run.is_denied("shell"),
            ("item.completed", "command_execution") => {
                run.tool_gives(text(&item["aggregated_output"]), item["status"] == "failed");
            }
            ("item.completed", "agent_message") => run.says(text(&item["text"])),
            ("turn.completed", _) => {
                run.tally.state(vec![usage(&record["usage"])], false);
                run.is_done();
            }
            ("turn.failed", _) => {
                let message = text(&record["error"]["message"]);
                run.fails(message, class_of(message));
                run.resets_at(reset_in(message));
            }
            ("error", _) if text(&record["message"]).starts_with("Reconnecting") => {
                let message = text(&record["message"]);
                let cause = class_of(message).cause().unwrap_or(ProviderErrorKind::Outage);
                run.retries(ProviderError::new(cause, message), message.contains("waiting for network"));
            }
            _ => {}
        }
    }

    fn session_file(&self, session: &str) -> Option<(PathBuf, Option<PathBuf>)> {
        let newest_first =
            walkdir::WalkDir::new(home().join("sessions")).sort_by(|a, b| b.file_name().cmp(a.file_name()));
        let ending = format!("-{session}.jsonl");
        let file =
            newest_first.into_iter().flatten().find(|file| file.file_name().to_string_lossy().ends_with(&ending))?;
        Some((file.into_path(), None))
    }

    /// The stream names no model, and gives usage only at the end of a run that succeeds.
    fn read_session(&self, record: &Value, is_earlier: bool, run: &mut Run) {
        let payload = &record["payload"];
        if let (Some("turn_context"), Some(model)) = (record["type"].as_str(), payload["model"].as_str()) {
            run.uses_model(model);
        } else if record["type"] == "token_usage_record" && !is_earlier {
            let call = Usage { model: payload["model"].as_str().map(String::from), ..usage(&payload["usage"]) };
            run.tally.call(text(&payload["response_id"]), call);
        } else if payload["type"] == "token_count" {
            run.tally.state(vec![usage(&payload["info"]["total_token_usage"])], is_earlier);
            if !is_earlier {
                let windows = ["primary", "secondary"].map(|key| usage_window(&payload["rate_limits"][key]));
                UsageWindow::update(&mut run.account.usage_windows, windows.into_iter().flatten());
            }
        }
    }
}

fn home() -> PathBuf {
    adapter::home_folder("CODEX_HOME", ".codex")
}

/// Of one call, or of the whole session. The input includes what was cached.
fn usage(usage: &Value) -> Usage {
    let (cache_read, cache_write) = (count(&usage["cached_input_tokens"]), count(&usage["cache_write_input_tokens"]));
    let input = count(&usage["input_tokens"]).saturating_sub(cache_read).saturating_sub(cache_write);
    let tokens = Tokens { input, cache_read, cache_write, cache_write_1h: 0, output: count(&usage["output_tokens"]) };
    Usage { tokens, ..Usage::default() }
}

fn usage_window(window: &Value) -> Option<UsageWindow> {
    let name = match count(&window["window_minutes"]).div_ceil(60) {
        0 => "usage".into(),
        168 => "weekly".into(),
        hours if hours % 24 == 0 => format!("{}-day", hours / 24),
        hours => format!("{hours}-hour"),
    };
    adapter::usage_window(&name, window["used_percent"].as_f64(), &window["resets_at"])
}

/// A failure comes as words alone.
fn class_of(message: &str) -> Class {
    let status = || message.split_once("status")?.1.trim_start_matches([':', ' ']).get(..3)?.parse().ok();
    classify(status(), &[message])
}

fn reset_in(message: &str) -> Option<Timestamp> {
    let (_, time) = message.rsplit_once("ry again at ")?;
    // The seconds are left off.
    Some(Timestamp::parse_local(time.trim_end_matches('.'), clock::now().wall)?.plus(Duration::from_secs(60)))
}
