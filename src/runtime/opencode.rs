//! opencode: `opencode run`.

use serde_json::{Value, json};

use super::adapter::{self, Adapter, Call, Dollars, Invocation, Login, Traits, count, text};
use super::run::Run;
use super::tally::Usage;
use crate::model::{Access, Cli, Hindrance, Obstacle, Tokens, Usd};

pub struct Opencode;

impl Adapter for Opencode {
    fn traits(&self) -> &'static Traits {
        &Traits {
            title: "opencode",
            tested_version: "1.19.5",
            dollars: Dollars::AfterEachCall,
            api_keys: &["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"],
            login_command: "opencode auth login",
            login_probe: &["auth", "list"],
        }
    }

    fn caveats(&self, cli: &Cli) -> Vec<&'static str> {
        let is_open = cli.access == Access::Full && !cli.network;
        let network = is_open.then_some("its web tools are off, but its commands can still reach the network");
        network.into_iter().chain(["its subagents are off, since their usage is not reported"]).collect()
    }

    /// Its config may hold a key too, and some of its models need none.
    fn login(&self, probe: Option<&str>) -> Login {
        if probe.is_some_and(|list| list.contains('●')) { Login::Present } else { Login::Unknown }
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
        });
        let mut line =
            Invocation { variables: vec![("OPENCODE_PERMISSION", permissions.to_string())], ..Invocation::default() };
        // Without a title it pays a model for one, and does not report that.
        line.add(["run", "--format", "json", "--title", "aos"])
            .each("--model", &call.cli.model)
            .each("--session", call.session)
            .add(&call.cli.args);
        line
    }

    fn read(&self, record: &Value, run: &mut Run) {
        run.begins(text(&record["sessionID"]), None);
        let (part, error) = (&record["part"], &record["error"]);
        match text(&record["type"]) {
            "step_start" => run.finish = None,
            "text" => run.says(text(&part["text"])),
            "tool_use" => read_tool(text(&part["tool"]), &part["state"], run),
            "step_finish" => read_step(part, run),
            "error" => {
                let message = error["data"]["message"].as_str().unwrap_or(text(&error["name"]));
                let cause = match (text(&error["name"]), error["data"]["statusCode"].as_u64()) {
                    ("ProviderAuthError", _) => Some(Hindrance::Login),
                    _ if message.contains("credit balance") => Some(Hindrance::Credit),
                    (_, Some(status)) => adapter::hindrance_of_status(status),
                    (_, None) => (error["data"]["isRetryable"] == true).then_some(Hindrance::Outage),
                };
                run.fails(message, cause.map(|cause| Obstacle::new(cause, message)));
            }
            _ => {}
        }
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
        output: count(&counts["output"]).saturating_add(count(&counts["reasoning"])),
    };
    // It says 0 where it knows no price.
    let usd = step["cost"].as_f64().filter(|cost| *cost > 0.0).map(Usd::from);
    run.tally.call(text(&step["id"]), Usage { model: None, tokens, usd });
    if step["reason"] == "stop" {
        run.is_done();
    }
}
