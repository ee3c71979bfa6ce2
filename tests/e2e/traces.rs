//! Spans, as a collector gets them.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::service::with_managers;
use crate::support::{Behaviour, Collector, Project, Running, wait_until};

const ONE_TASK: &str = "[tasks.work]\ncommand = 'true'";
const KEY: (&str, &str) = ("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Bearer%20sk-\"hid\\den");
const KEY_AS_SENT: &str = "\r\nauthorization: Bearer sk-\"hid\\den\r\n";

fn traced(project: &Project, collector: &Collector, variables: &[(&str, &str)], arguments: &[&str]) -> Running {
    let mut command = project.command(arguments);
    command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url).env("OTEL_BSP_SCHEDULE_DELAY", "50");
    Running::start(command.envs(variables.iter().copied()))
}

/// Each span as `parent > name: outcome`, with `!` and the kind of its error. They must make one tree.
#[track_caller]
fn outline(spans: &[Value]) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let name = |span: &Value| if span["aos.kind"] == "goal" { "goal".into() } else { text(&span["name"]) };
    let line = |span: &Value| {
        assert_eq!(span["traceId"], spans[0]["traceId"]);
        assert_eq!(spans.iter().filter(|other| other["spanId"] == span["spanId"]).count(), 1, "{span}");
        let error = span["error.type"].as_str().map(|kind| format!(" !{kind}")).unwrap_or_default();
        assert_eq!(span["status"]["code"] == 2, !error.is_empty());
        let own = format!("{}: {}{error}", name(span), text(&span["aos.outcome"]));
        if span["parentSpanId"] == "" {
            return own;
        }
        let parent = spans.iter().find(|parent| parent["spanId"] == span["parentSpanId"]).unwrap();
        let [start, end] = ["startTimeUnixNano", "endTimeUnixNano"];
        assert!(text(&parent[start]) <= text(&span[start]) && text(&span[start]) <= text(&span[end]), "{span}");
        assert!(span["aos.attempt"] == parent["aos.attempt"] || parent["aos.kind"] == "goal");
        format!("{} > {own}", name(parent))
    };
    spans.iter().map(line).collect()
}

#[test]
fn a_goal_is_one_trace_across_a_crash_with_no_words_of_the_work_in_it() {
    let project = Project::with_plan(
        "checks = ['true private']\n[tasks.cart]\ntitle = 'private title'\ndescription = 'private prompt'\n\
         checks = ['true', 'echo private output; test -e second']",
    );
    project.agent(&format!(
        "echo private words; '{}' progress --usd 0.25 private; if [ -e first ]; then barrier again; touch second; fi; touch first",
        env!("CARGO_BIN_EXE_aos")
    ));
    let collector = Collector::start(Behaviour::Answers(200));
    let named = [KEY, ("OTEL_SERVICE_NAME", "night"), ("OTEL_RESOURCE_ATTRIBUTES", "team=a%2Cb,service.name=day")];
    let heartbeat = traced(&project, &collector, &named, &["run", "plan.toml"]);
    project.await_barrier("again");
    collector.await_span("attempt cart");
    heartbeat.kill();
    project.open_barrier("again");
    traced(&project, &collector, &named, &["run"]).finish().exits(0);

    let spans = collector.await_span("goal");
    let criterion = spans[9]["aos.criterion.id"].as_str().unwrap();
    assert_eq!(
        outline(&spans),
        [
            "attempt cart > agent cart: exited",
            "attempt cart > check cart: exited",
            "attempt cart > check cart: exited !exited",
            "attempt cart > check cart: exited !exited",
            "goal > attempt cart: failed !check",
            "attempt cart > agent cart: exited",
            "attempt cart > check cart: exited",
            "attempt cart > check cart: exited",
            "goal > attempt cart: done",
            &format!("goal > check {criterion}: exited"),
            "goal: achieved",
        ]
    );
    assert_eq!(
        [&spans[2]["aos.check.number"], &spans[2]["process.exit.code"], &spans[8]["aos.attempt"]],
        ["2", "1", "2"]
    );
    assert_eq!([&spans[4]["aos.cost.usd"], &spans[10]["aos.cost.usd"]], [0.25, 0.5]);
    assert_eq!((&spans[1]["aos.cost.usd"], &spans[8]["aos.verified"]), (&Value::Null, &json!(true)));
    assert_eq!([&spans[10]["service.name"], &spans[10]["team"]], ["night", "a,b"]);
    assert_eq!(["traceId", "spanId"].map(|id| spans[0][id].as_str().unwrap().len()), [32, 16]);
    for request in collector.requests() {
        assert!(request.head.starts_with("POST /v1/traces ") && request.head.contains(KEY_AS_SENT), "{}", request.head);
        assert!(request.head.contains("content-type: application/json") && !request.body.contains("private"));
    }
}

#[test]
fn a_collector_that_hangs_holds_nothing_up_and_gets_it_all_later() {
    let project =
        Project::with_plan("[tasks.a]\ncommand = 'true'\n[tasks.b]\ncommand = 'barrier b'\ndepends_on = ['a']");
    let collector = Collector::start(Behaviour::Hangs);
    // Were anything to wait for the request, the test would run out of time first.
    let variables = [KEY, ("OTEL_EXPORTER_OTLP_TIMEOUT", "0")];
    let heartbeat = traced(&project, &collector, &variables, &["run", "plan.toml"]);
    wait_until("a request hangs", || !collector.requests().is_empty());
    project.open_barrier("b");
    heartbeat.finish().exits(0);
    assert_eq!(collector.requests().len(), 1);

    collector.set_behaviour(Behaviour::Answers(200));
    assert_eq!(outline(&collector.await_span("goal")).len(), 5);
}

#[test]
fn an_outage_is_told_once_and_loses_nothing_though_goals_are_archived_meanwhile() {
    let project = Project::with_plan(ONE_TASK);
    let collector = Collector::start(Behaviour::HangsUp);
    let _service = traced(&project, &collector, &[], &["run", "plan.toml", "--exit-when", "never"]);
    project.await_goal("achieved").await_event("notice");
    project.aos(&["status"]).exits(0).says(&format!("spans are not reaching {}", collector.url));
    traced(&project, &collector, &[], &["doctor"]).finish().says("! traces");
    let first = project.goal()["id"].as_str().unwrap().to_owned();

    collector.set_behaviour(Behaviour::Answers(503));
    let failed = collector.requests().len();
    for title in ["between", "next"] {
        project
            .write_plan(&format!("title = '{title}'\n[tasks.{title}]\ncommand = 'true'"))
            .apply()
            .await_goal("achieved");
    }
    wait_until("it has tried again", || collector.requests().len() > failed);
    collector.set_behaviour(Behaviour::Answers(200));
    let spans = collector.await_span("goal next");
    assert_eq!(spans.chunks(3).map(|trace| outline(trace).len()).collect::<Vec<_>>(), [3, 3, 3]);
    assert!(spans[2]["aos.goal.id"] == first && spans[2]["traceId"] != spans[3]["traceId"]);
    assert!(project.events_of("notice").is_empty());
    wait_until("all is well", || traced(&project, &collector, &[], &["doctor"]).finish().stdout.contains("✓ traces"));
}

#[test]
fn a_wrong_key_keeps_the_spans_for_the_next_heartbeat_and_bad_data_is_not_sent_twice() {
    let project = Project::with_plan(&format!("{ONE_TASK}\n[tasks.ship]\ncommand = 'true'\napproval = 'before'"));
    project.run_plan().exits(3);
    let collector = Collector::start(Behaviour::Answers(401));
    traced(&project, &collector, &[], &["tick"]).finish().exits(3);
    let notice = project.await_event("notice");
    assert!(notice["data"]["text"].as_str().unwrap().ends_with("does not take them: the collector answered 401"));

    collector.set_behaviour(Behaviour::Answers(400));
    let _heartbeat = traced(&project, &collector, &[], &["run"]);
    wait_until("the batch is sent again", || collector.requests().len() == 2);
    assert_eq!(collector.requests()[0].body, collector.requests()[1].body);
    collector.set_behaviour(Behaviour::Answers(200));
    project.aos(&["approve", "ship", "--yes"]).exits(0);
    let expected = ["attempt ship > command ship: exited", "goal > attempt ship: done", "goal: achieved"];
    assert_eq!(outline(&collector.await_span("goal")), expected);
}

#[test]
fn a_cancel_with_no_heartbeat_ends_the_trace_with_its_whole_cost() {
    let spend = format!("'{}' progress --usd 2; barrier work", env!("CARGO_BIN_EXE_aos"));
    let project = Project::with_plan(&format!("[tasks.work]\ncommand = \"{spend}\""));
    project.apply().aos(&["tick"]).exits(0);
    project.await_barrier("work");
    let collector = Collector::start(Behaviour::Answers(200));
    traced(&project, &collector, &[], &["cancel", "--yes"]).finish();
    collector.await_span("command");
    let spans = collector.await_span("goal");
    let mut lines = outline(&spans);
    lines.sort();
    assert_eq!(
        lines,
        ["attempt work > command work: stopped", "goal > attempt work: cancelled", "goal: cancelled !cancelled"]
    );
    assert!(spans.iter().all(|span| span["aos.cost.usd"] == 2.0), "{spans:?}");
}

#[test]
fn a_long_backlog_goes_in_bounded_batches() {
    let project =
        Project::with_plan(&(0..260).map(|n| format!("[tasks.t{n}]\ncommand = 'true'\n")).collect::<String>());
    project.run_plan().exits(0);
    let collector = Collector::start(Behaviour::Answers(200));
    traced(&project, &collector, &[], &["tick"]).finish().exits(0);
    assert_eq!(outline(&collector.await_span("goal")).len(), 521);
    let sizes: Vec<_> = collector.requests().iter().map(|request| request.body.matches("traceId").count()).collect();
    assert_eq!(sizes, [512, 9]);
}

#[test]
fn a_setting_that_cannot_work_is_one_warning_and_the_work_goes_on() {
    let (project, collector) = (Project::with_plan(ONE_TASK), Collector::start(Behaviour::Answers(200)));
    let grpc = [("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")];
    let ran = traced(&project, &collector, &grpc, &["run", "plan.toml"]).finish().exits(0);
    assert_eq!((ran.stdout + &ran.stderr).matches("no spans are exported: OTEL_EXPORTER_OTLP_PROTOCOL").count(), 1);
    traced(&project, &collector, &grpc, &["doctor"]).finish().says("asks for gRPC");
}

#[test]
fn the_service_takes_the_variables_along_in_a_private_file() {
    let (project, collector) = (with_managers(ONE_TASK), Collector::start(Behaviour::Answers(200)));
    let install = traced(&project, &collector, &[KEY], &["service", "--manager", "systemd", "install"]);
    install.finish().exits(0).says(&format!("go to {}", collector.url)).never_says("sk-");
    collector.await_span("goal");
    assert!(collector.requests()[0].head.contains(KEY_AS_SENT));

    let holders = || {
        let files = walkdir::WalkDir::new(project.home().parent().unwrap()).into_iter().flatten();
        let holds_key =
            |file: &walkdir::DirEntry| std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains("sk-"));
        let described = |file: walkdir::DirEntry| {
            (file.path().extension().unwrap().to_owned(), file.path().metadata().unwrap().permissions().mode() & 0o777)
        };
        files.filter(holds_key).map(described).collect::<Vec<_>>()
    };
    assert_eq!(holders(), [("json".into(), 0o600)]);
    project.aos(&["service", "--manager", "systemd", "uninstall"]).exits(0);
    assert_eq!(holders(), []);
}
