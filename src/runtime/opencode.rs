//! opencode: `opencode run`.

use std::time::Duration;

use serde_json::{Value, json};

use super::adapter::{self, Adapter, Call, Home, Invocation, Login, Traits, count, text};
use super::errors::{Class, classify};
use super::run::Run;
use super::tally::Usage;
use crate::model::{Access, Cli, ProviderError, ProviderErrorKind, Tokens};

pub struct Opencode;

/// It sleeps through a service's `retry-after` in silence, however long that is.
const RETRY_PATIENCE: Duration = Duration::from_secs(30);

impl Adapter for Opencode {
    fn traits(&self) -> &'static Traits {
        &Traits {
            title: "opencode",
            tested_version: "1.19.5",
            reports_dollars: true,
            api_keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"],
            login_command: "opencode auth login",
            login_probe: &["auth", "list"],
            session_folder: "",
        }
    }

    fn caveats(&self, cli: &Cli) -> Vec<&'static str> {
        let is_open = cli.access == Access::Full && !cli.network;
        let network = is_open.then_some("its web tools are off, but its commands can still reach the network");
        let unreported = [
            "its subagents are off, since their usage is not reported",
            "it reports a call only once that call's tool has ended, so a run stopped in a tool is counted one call short",
        ];
        network.into_iter().chain(unreported).collect()
    }

    /// Its config may hold a key too, and some of its models need none.
    fn login(&self, probe: Option<&str>) -> Login {
        if probe.is_some_and(|list| list.contains('●')) { Login::Present } else { Login::Unknown }
    }

    fn home(&self) -> Home {
        let places =
            [("XDG_DATA_HOME", ".local/share"), ("XDG_STATE_HOME", ".local/state"), ("XDG_CACHE_HOME", ".cache")];
        let config = adapter::home_folder("XDG_CONFIG_HOME", ".config").join("opencode");
        let files = ["opencode.json", "opencode.jsonc", "config.json", "AGENTS.md"];
        // It reads each of these folders under its singular and its plural.
        let folders =
            ["agent", "command", "mode", "plugin", "skill", "tool"].map(|name| [name.into(), format!("{name}s")]);
        let mut home = Home::in_one(config.clone(), &files);
        home.settings.extend(folders.as_flattened().iter().map(|name| config.join(name)));
        home.folders.extend(places.map(|(variable, usual)| adapter::home_folder(variable, usual).join("opencode")));
        home
    }

    /// No permission is left at "ask", since a question that nobody answers ends the run in silence.
    fn invocation(&self, call: &Call) -> Invocation {
        let rule = |is_allowed| if is_allowed { "allow" } else { "deny" };
        let (access, web) = (call.cli.access, rule(call.cli.network));
        let mut outside = json!({"*": rule(access == Access::Full)});
        for folder in call.folders {
            outside[format!("{}/*", folder.display())] = "allow".into();
        }
        let permissions = json!({
            "bash": rule(access == Access::Full), "edit": rule(access > Access::Read), "external_directory": outside,
            "webfetch": web, "websearch": web, "task": "deny", "doom_loop": "deny",
            "read": {"*.env": "deny", "*.env.*": "deny", "*.env.example": "allow"},
        });
        let mut line =
            Invocation { variables: vec![("OPENCODE_PERMISSION", permissions.to_string())], ..Invocation::default() };
        // Without a title it pays a model for one, and does not report that.
        line.add(["run", "--format", "json", "--title", "aos", "--print-logs", "--log-level", "ERROR"])
            .each("--model", &call.cli.model)
            .each("--session", call.session)
            .add(&call.cli.args);
        line
    }

    fn read(&self, record: &Value, run: &mut Run) {
        run.begins(text(&record["sessionID"]), None);
        let (part, error) = (&record["part"], &record["error"]);
        match text(&record["type"]) {
            "step_start" => run.gets_through(),
            "text" => run.says(text(&part["text"])),
            "tool_use" => read_tool(text(&part["tool"]), &part["state"], run),
            "step_finish" => read_step(part, run),
            // Only its log names the cause.
            "error" if error["name"] == "UnknownError" && has_no_model(run) => {}
            "error" => {
                let (name, data) = (text(&error["name"]), &error["data"]);
                let message = data["message"].as_str().unwrap_or(name);
                let class = match classify(data["statusCode"].as_u64(), &[name, message, text(&data["responseBody"])]) {
                    Class::Unknown if data["isRetryable"] == true => Class::Hold(ProviderErrorKind::Outage),
                    class => class,
                };
                run.fails(message, class);
            }
            _ => {}
        }
    }

    /// Its log is all that tells of a retry, or of a model that it does not know.
    fn read_complaint(&self, line: &str, run: &mut Run) -> bool {
        if !line.starts_with("timestamp=") {
            return false;
        }
        if let Some(error) = logged(line, "error").filter(|error| error.starts_with("ProviderModelNotFoundError")) {
            run.fails(&error, Class::Hold(ProviderErrorKind::Program));
        } else if let Some(error) = logged(line, "error.error") {
            // A small model's errands hold nothing up. Stdout is read apart, and may have given the last word on this error already.
            if line.contains(" message=\"stream error\" ") && !line.contains(" small=true ") && run.finish.is_none() {
                let error = error.trim_start_matches("AI_APICallError: ");
                // The log has no status, and any provider may be behind these words.
                let is_limit = ["limit", "quota"].iter().any(|sign| error.to_lowercase().contains(sign));
                let otherwise = if is_limit { ProviderErrorKind::RateLimit } else { ProviderErrorKind::Outage };
                let cause = classify(None, &[error]).cause().unwrap_or(otherwise);
                run.begins(&logged(line, "session.id").unwrap_or_default(), None);
                run.retries(ProviderError::new(cause, error), true);
                run.must_retry_within(RETRY_PATIENCE);
            }
        } else if let Some(error) = logged(line, "error").or_else(|| logged(line, "message")) {
            run.note(&error);
        }
        true
    }
}

fn has_no_model(run: &Run) -> bool {
    run.provider_error.as_ref().is_some_and(|provider_error| provider_error.cause == ProviderErrorKind::Program)
}

/// A field of a line of its log: `key=word`, or `key="a JSON string"`.
fn logged(line: &str, key: &str) -> Option<String> {
    let (_, value) = line.split_once(&format!(" {key}="))?;
    match value.starts_with('"') {
        true => serde_json::Deserializer::from_str(value).into_iter().next()?.ok(),
        false => value.split(' ').next().map(String::from),
    }
}

/// A tool is told of only once it is over.
fn read_tool(tool: &str, state: &Value, run: &mut Run) {
    if tool == "invalid" && text(&state["input"]["error"]).contains("unavailable tool") {
        return run.is_denied(text(&state["input"]["tool"]));
    }
    run.uses_tool(tool, &state["input"]);
    match state["error"].as_str() {
        Some(error) if error.starts_with("The user") => run.is_denied(tool),
        Some(error) => run.tool_gives(error, true),
        None => run.tool_gives(text(&state["output"]), false),
    }
}

fn read_step(step: &Value, run: &mut Run) {
    let counts = &step["tokens"];
    let tokens = Tokens {
        input: count(&counts["input"]),
        cache_read: count(&counts["cache"]["read"]),
        cache_write: count(&counts["cache"]["write"]),
        cache_write_1h: 0,
        output: count(&counts["output"]).saturating_add(count(&counts["reasoning"])),
    };
    let usd = adapter::own_dollars(&step["cost"], run);
    run.tally.call(text(&step["id"]), Usage { model: None, tokens, usd });
    match text(&step["reason"]) {
        "stop" => run.is_done(),
        // Another step follows these, and a run that ends without one has given no result.
        "tool-calls" | "unknown" | "" => {}
        // Its error may have been read first, and says more.
        _ if run.finish.is_some() => {}
        "length" => run.stops_short("the model's answer was cut off at its length limit"),
        reason => run.stops_short(&format!("the model's answer ended with `{reason}`")),
    }
}
