//! Gemini CLI.

use std::path::PathBuf;

use serde_json::Value;

use super::adapter::{self, Adapter, Call, Home, Invocation, Login, Traits, count, text};
use super::errors::{Class, classify};
use super::run::Run;
use super::tally::Usage;
use crate::model::{Access, Cli, ProviderError, ProviderErrorKind, Tokens};

pub struct Gemini;

/// It ends its background commands when it exits, and does not say whether they had finished.
const POLICY: &str = r#"[[rule]]
toolName = "run_shell_command"
argsPattern = '"is_background":true'
decision = "deny"
priority = 999
denyMessage = "Run it in the foreground. If you need a server, start it, use it and stop it within one command."
"#;

impl Adapter for Gemini {
    fn traits(&self) -> &'static Traits {
        &Traits {
            title: "Gemini CLI",
            tested_version: "0.72.0",
            reports_dollars: false,
            api_keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
            login_command: "gemini",
            login_probe: &[],
            session_folder: "${GEMINI_CLI_HOME:-$HOME}/.gemini/tmp",
        }
    }

    fn caveats(&self, cli: &Cli) -> Vec<&'static str> {
        (!cli.network).then_some("nothing keeps it off the network").into_iter().collect()
    }

    /// It may also keep a key in the system's keychain, or in a `.env`.
    fn login(&self, _: Option<&str>) -> Login {
        let has_key = self.traits().api_keys.iter().any(|key| adapter::is_set(key));
        match home().join("settings.json").exists() {
            _ if has_key || home().join("oauth_creds.json").exists() => Login::Present,
            true => Login::Unknown,
            false => Login::Missing,
        }
    }

    fn home(&self) -> Home {
        let files = ["settings.json", "trustedFolders.json", ".env", "GEMINI.md"];
        let folders = ["agents", "commands", "extensions", "hooks", "policies", "skills"];
        Home::in_one(home(), &[&files[..], &folders].concat())
    }

    fn policy(&self) -> Option<&'static str> {
        Some(POLICY)
    }

    /// With nobody to ask, it drops each tool that its mode does not approve.
    fn invocation(&self, call: &Call) -> Invocation {
        let mode = match call.cli.access {
            Access::Full => "yolo",
            Access::Edit => "auto_edit",
            Access::Read => "default",
        };
        let mut line = Invocation::default();
        line.add(["--output-format", "stream-json", "--skip-trust", "--approval-mode", mode])
            // It splits a path at each comma, and would be given the folder that the first part names.
            .each("--include-directories", call.folders.iter().filter(|folder| !folder.to_string_lossy().contains(',')))
            // `--policy` would take the place of the user's own policies.
            .each("--admin-policy", Some(call.policy_file).filter(|file| !file.to_string_lossy().contains(',')))
            .each("--model", &call.cli.model)
            .each("--resume", call.session)
            .add(&call.cli.args);
        line
    }

    fn read(&self, record: &Value, run: &mut Run) {
        match text(&record["type"]) {
            "init" => run.begins(text(&record["session_id"]), record["model"].as_str()),
            "message" if record["role"] == "assistant" => run.goes_on_saying(text(&record["content"])),
            "tool_use" => run.uses_tool(text(&record["tool_name"]), &record["parameters"]),
            "tool_result" if record["error"]["type"] == "tool_not_registered" => {
                run.is_denied(text(&record["tool_id"]).split("__").next().unwrap_or_default());
            }
            "tool_result" => run.tool_gives(text(&record["output"]), record["status"] == "error"),
            "error" if record["severity"] == "error" || text(&record["message"]).starts_with("Loop detected") => {
                // These are about what the model answered, such as nothing at all.
                run.fails(text(&record["message"]), Class::Attempt);
            }
            "error" => run.note(text(&record["message"])),
            "result" => read_result(record, run),
            _ => {}
        }
    }

    /// It retries for minutes, and says so only here, each time with a stack trace.
    fn read_complaint(&self, line: &str, run: &mut Run) -> bool {
        const CHATTER: [&str; 5] =
            ["    at ", "  status: ", "Warning: 256-color", "Ripgrep is not available", "YOLO mode is enabled"];
        if !line.starts_with("Attempt ") || !line.contains(". Retrying ") {
            return line == "}" || CHATTER.iter().any(|start| line.starts_with(start));
        }
        if run.finish.is_none() {
            let status = line.split_once(" failed with status ").and_then(|(_, rest)| rest.get(..3)?.parse().ok());
            let is_over_quota = line.contains(". Retrying after ") || line.contains(" failed with 429 ");
            let otherwise = if is_over_quota { ProviderErrorKind::RateLimit } else { ProviderErrorKind::Outage };
            let cause = classify(status, &[line]).cause().unwrap_or(otherwise);
            run.retries(
                ProviderError::new(cause, &line.replacen(" Retrying with backoff...", "", 1)),
                cause != ProviderErrorKind::RateLimit,
            );
        }
        true
    }

    /// It exits with the HTTP status, modulo 256. 41 is its own code for a missing login.
    fn hindrance_of_exit(&self, code: i32) -> Option<ProviderErrorKind> {
        match code {
            41 => Some(ProviderErrorKind::Login),
            145..=148 | 152 | 173 | 244..=248 => classify(Some(code as u64 + 256), &[]).cause(),
            _ => None,
        }
    }

    fn session_file(&self, session: &str) -> Option<(PathBuf, Option<PathBuf>)> {
        let ending = format!("-{}.jsonl", session.get(..8)?);
        let mut chats =
            adapter::entries(&home().join("tmp")).flat_map(|project| adapter::entries(&project.join("chats")));
        let file = chats.find(|file| file.to_string_lossy().ends_with(&ending))?;
        Some((file.clone(), Some(file.with_file_name(session))))
    }

    /// The stream gives usage only at the end.
    fn read_session(&self, record: &Value, is_earlier: bool, run: &mut Run) {
        let tokens = &record["tokens"];
        if tokens.is_object() && !is_earlier {
            run.tally.call(
                text(&record["id"]),
                usage(text(&record["model"]), &tokens["input"], &tokens["cached"], &tokens["total"]),
            );
        }
    }
}

fn home() -> PathBuf {
    adapter::home_folder("GEMINI_CLI_HOME", "").join(".gemini")
}

/// The input includes what was cached, and all the rest, thinking included, is billed as output.
fn usage(model: &str, input: &Value, cached: &Value, total: &Value) -> Usage {
    let (input, cache_read) = (count(input), count(cached));
    let tokens = Tokens {
        input: input.saturating_sub(cache_read),
        cache_read,
        output: count(total).saturating_sub(input),
        ..Tokens::default()
    };
    Usage { model: Some(model.to_owned()), tokens, usd: None }
}

/// Its totals cover this run alone.
fn read_result(record: &Value, run: &mut Run) {
    let models = record["stats"]["models"].as_object().into_iter().flatten();
    let totals =
        models.map(|(model, stats)| usage(model, &stats["input_tokens"], &stats["cached"], &stats["total_tokens"]));
    run.tally.state(totals.collect(), false);
    // Having given up, it still says `success`, or gives an error with no words.
    if run.finish.is_some() && record["error"].is_null() {
        return;
    }
    if record["status"] == "success" && record["stats"]["total_tokens"] == 0 && run.words.is_empty() {
        return run.stops_short("it never called its model, as when the prompt is too long or a hook stops it");
    }
    if record["status"] == "success" {
        return run.is_done();
    }
    let message = text(&record["error"]["message"]);
    let kind = text(&record["error"]["type"]);
    let met = run.provider_error.clone();
    run.fails(message, classify(None, &[kind, message]));
    // It was ended, so whatever it was up against still stands.
    if kind == "FatalCancellationError" {
        run.provider_error = met;
    }
}
