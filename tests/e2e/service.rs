//! `aos service`, against fakes that start and stop the real heartbeat as a manager would.

use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::support::{Process, Project, Ran, Running, Signal, wait_until};

const PLAN: &str = "[tasks.work]\ncommand = 'barrier work; env >env.txt'";

/// What both fakes share. The service's environment holds nothing but HOME and PATH.
const MANAGER: &str = r#"
pid() { kill -0 "$(cat "$HOME/pid")" 2>/dev/null && cat "$HOME/pid"; }
stop() { if pid >/dev/null; then kill "$(pid)"; until [ -e "$HOME/exit" ]; do sleep 0.05; done; fi; }
start() {
    rm -f "$HOME/exit" "$HOME/pid"
    (cd /; env -i HOME="$HOME" PATH="$PATH" "$@" & echo $! >"$HOME/pid"; wait $!; echo $? >"$HOME/exit") \
        >>"$HOME/journal" 2>&1 &
    until [ -s "$HOME/pid" ]; do sleep 0.05; done
}
"#;
const SYSTEMCTL: &str = r#"
case $2 in
show) printf 'MainPID=%s\nActiveState=inactive\nSubState=dead\nUnitFileState=enabled\n' "$(pid || echo 0)" ;;
restart) stop; eval "start $(sed -n 's/^ExecStart=://p' "$HOME/.config/systemd/user/$3")" ;;
stop) stop ;;
esac
"#;
const LAUNCHCTL: &str = r#"
case $1 in
list) printf 'PID\tStatus\tLabel\n'; if pid >/dev/null; then printf '%s\t0\t%s\n' "$(pid)" "$(cat "$HOME/label")"; fi ;;
bootout) stop ;;
bootstrap)
    basename "$3" .plist >"$HOME/label"
    eval "start $(sed -n '/<array>/,/<\/array>/s/.*<string>\(.*\)<\/string>/"\1"/p' "$3" | tr '\n' ' ')" ;;
esac
"#;

pub fn with_managers(plan: &str) -> Project {
    let project = Project::with_plan(plan);
    stand_in_for_managers(&project).apply();
    project
}

pub fn stand_in_for_managers(project: &Project) -> &Project {
    project.fake("systemctl", &[MANAGER, SYSTEMCTL].concat()).fake("launchctl", &[MANAGER, LAUNCHCTL].concat());
    project.fake("loginctl", "echo no")
}

fn systemd(project: &Project, arguments: &[&str]) -> Ran {
    project.aos(&[&["service", "--manager", "systemd"], arguments].concat())
}

fn named(project: &Project, key: &str) -> String {
    systemd(project, &["status", "--json"]).json()[key].as_str().unwrap().to_owned()
}

pub fn write_secrets(project: &Project, text: &str) {
    let file = PathBuf::from(named(project, "secrets_file"));
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(file, text).unwrap();
}

#[test]
fn a_job_outlives_a_second_install_and_an_uninstall() {
    let project = with_managers(PLAN);
    systemd(&project, &["status"]).exits(3).says("has no service");
    systemd(&project, &["install"]).exits(0).says("running (process").says("loginctl enable-linger");
    let job = project.await_barrier("work");
    let first = systemd(&project, &["status", "--json"]).exits(0).json();
    assert_eq!((&first["running"], &first["outlives_logout"]), (&json!(true), &json!(false)));

    project.fake("loginctl", "echo yes");
    systemd(&project, &["install"]).exits(0).never_says("enable-linger");
    assert_ne!(systemd(&project, &["status", "--json"]).json()["pid"], first["pid"]);
    systemd(&project, &["uninstall"]).exits(0).says("1 job left running");
    assert!(job.is_alive() && !PathBuf::from(first["file"].as_str().unwrap()).exists());

    let unit = format!("{}.service", first["name"].as_str().unwrap());
    let changes: Vec<_> = project.calls("systemctl").into_iter().filter(|call| !call.contains(" show ")).collect();
    let install = "--user daemon-reload, --user enable FILE, --user restart U";
    let expected = format!("{install}, {install}, --user stop U, --user disable U, --user daemon-reload");
    assert_eq!(changes.join(", ").replace(first["file"].as_str().unwrap(), "FILE").replace(&unit, "U"), expected);
    project.open_barrier("work").run().exits(0);
    assert_eq!(project.jobs_of("work").len(), 1);
    systemd(&project, &["uninstall"]).exits(0).says("has no service");
}

#[test]
fn launchds_file_is_writable_only_by_its_owner_whatever_the_umask() {
    let project = with_managers("[tasks.a]");
    let script = "umask 0; \"$0\" service --manager launchd install >&2; ls -l ~/Library/LaunchAgents/*";
    Running::start(project.program("sh").args(["-c", script, env!("CARGO_BIN_EXE_aos")])).finish().says("-rw-------");
    project.aos(&["service", "--manager", "launchd", "uninstall"]).exits(0);
}

#[test]
fn launchd_is_asked_to_unload_before_it_loads_again() {
    let project = with_managers(PLAN);
    let launchd = |action| project.aos(&["service", "--manager", "launchd", action]);
    launchd("install").exits(0).says("running (process").says("until you log in again");
    project.await_barrier("work");
    launchd("install").exits(0);
    launchd("uninstall").exits(0);
    launchd("status").exits(3);
    let calls = project.calls("launchctl");
    let verbs: Vec<_> = calls.iter().filter_map(|call| Some(call.split_once(" gui/")?.0)).collect();
    assert_eq!(verbs, ["enable", "bootstrap", "bootout", "enable", "bootstrap", "bootout"]);
}

#[test]
fn the_service_waits_for_the_next_goal_and_exits_with_0_however_that_ended() {
    let project = with_managers("[tasks.first]\ncommand = 'true'");
    systemd(&project, &["install"]).exits(0);
    project.await_goal("achieved").write_plan(PLAN).apply().await_barrier("work");
    project.aos(&["cancel", "--yes"]);
    project.await_goal("cancelled");
    systemd(&project, &["status"]).exits(0);
    project.aos(&["stop"]).exits(0);
    assert_eq!(project.await_lines("exit", 1), ["0"]);
    systemd(&project, &["status"]).exits(3).says("not running");
}

#[test]
fn secrets_reach_jobs_from_their_file_and_never_the_definition() {
    let project = with_managers(PLAN);
    write_secrets(&project, "GOOD=1\nsk-hidden value\n");
    systemd(&project, &["install"]).exits(1).says(".env:2:1").never_says("sk-hidden");

    write_secrets(&project, "\u{feff}# keys\r\n\r\nexport ONE_KEY='from file $x'\r\nTWO=2 # why\r\n");
    let mut install = project.command(&["service", "--manager", "systemd", "install"]);
    install.env("ONE_KEY", "from-shell").env("OTHER_KEY", "from-shell");
    Running::start(&mut install).finish().exits(0).says("this shell's OTHER_KEY.").never_says("from-shell");
    project.open_barrier("work").await_goal("achieved");
    let seen = project.lines("env.txt");
    assert!(seen.contains(&"ONE_KEY=from file $x".into()) && seen.contains(&"TWO=2".into()), "{seen:?}");
    let unit = std::fs::read_to_string(named(&project, "file")).unwrap();
    assert!(!unit.contains("from-shell") && !unit.contains("from file"));
    assert_eq!(systemd(&project, &["print"]).exits(0).stdout, unit);
}

#[test]
fn provider_proxy_and_certificate_variables_are_carried_over_and_their_secrets_are_named() {
    for manager in ["systemd", "launchd"] {
        let project = with_managers(PLAN);
        let file = project.write("account.json", "{}").path("account.json").display().to_string();
        let state_home = project.home().join("state").display().to_string();
        let carried = [
            ("CLAUDE_CODE_USE_BEDROCK", "1"),
            ("CLAUDE_CODE_MAX_OUTPUT_TOKENS", "32000"),
            ("ANTHROPIC_VERTEX_MODEL", "model@2026"),
            ("AWS_PROFILE", "night shift"),
            ("OPENAI_BASE_URL", "https://gateway.example/v1"),
            ("GOOGLE_APPLICATION_CREDENTIALS", &file),
            ("https_proxy", "http://proxy.example:3128"),
            ("NO_PROXY", "localhost"),
            ("NODE_EXTRA_CA_CERTS", "/etc/company.pem"),
            ("REQUESTS_CA_BUNDLE", "/etc/company.pem"),
            ("XDG_STATE_HOME", &state_home),
        ];
        let secrets = [
            ("ALL_PROXY", "me:hush@proxy.example:1080"),
            ("ANTHROPIC_CUSTOM_HEADERS", "Authorization: hush"),
            ("AWS_ACCESS_KEY_ID", "hush"),
            ("AWS_BEARER_TOKEN_BEDROCK", "hush"),
            ("AWS_SECRET_ACCESS_KEY", "/hush"),
            ("AZURE_OPENAI_ENDPOINT", "https://gateway.example/?code=hush"),
            ("HTTP_PROXY", "http://me:hush@proxy.example"),
        ];
        write_secrets(&project, "NO_PROXY=from-file\n");
        let mut install = project.command(&["service", "--manager", manager, "install"]);
        install.envs(carried).envs(secrets).env("COLOUR", "blue").env("CLAUDECODE", "1");
        let names = secrets.map(|(name, _)| name).join(", ");
        let advice = format!("{names}. Put what your agents need in {}", named(&project, "secrets_file"));
        Running::start(&mut install).finish().exits(0).says(&advice).says("AWS_PROFILE").never_says("hush");

        project.open_barrier("work").await_goal("achieved");
        let seen = project.lines("env.txt");
        for (name, value) in carried {
            let value = if name == "NO_PROXY" { "from-file" } else { value };
            assert!(seen.contains(&format!("{name}={value}")), "{name} is not in {seen:?}");
        }
        assert!(!seen.iter().any(|line| line.starts_with("COLOUR=")));
        for entry in walkdir::WalkDir::new(project.home()).into_iter().flatten() {
            let text = std::fs::read_to_string(entry.path()).unwrap_or_default();
            assert!(!text.contains("hush"), "{} holds a secret", entry.path().display());
        }
    }
}

#[test]
fn launchd_names_the_privacy_setting_for_a_project_in_a_protected_folder() {
    let project = with_managers(PLAN);
    project.fake("launchctl", "[ $1 != bootstrap ]");
    let install = |folder: &str, manager| {
        let root = project.home().join(folder).display().to_string();
        project.aos(&["--root", &root, "init"]).exits(0);
        project.aos(&["--root", &root, "service", "--manager", manager, "install"]).exits(1).says("did not start")
    };
    install("Documents/shop", "launchd").says("hint: macOS keeps a service out of").says("Full Disk Access");
    install("Documents-old/shop", "launchd").never_says("Full Disk Access");
    project.fake("systemctl", "[ $2 != restart ]");
    install("Documents/shop", "systemd").never_says("Full Disk Access");
}

#[test]
fn awkward_paths_are_quoted_for_each_manager_and_each_root_has_its_own_name() {
    let project = Project::new();
    let print = |root: &str, manager| {
        project.aos(&["--root", root, "init"]).exits(0);
        Running::start(project.command(&["--root", root, "service", "print", manager]).env("PATH", "/a b:/100%"))
            .finish()
    };
    let root = "a b/50% & $HOME \"@PATH@\" <x>/app";
    let unit = print(root, "systemd").exits(0).says(r#"/a b/50%% & $HOME \"@PATH@\" <x>/app" "service" "run""#);
    let unit = unit.says("Environment=\"PATH=/a b:/100%%\"\n").says("\nKillMode=process\n").stdout;
    print(root, "launchd").exits(0).says("/a b/50% &amp; $HOME \"@PATH@\" &lt;x&gt;/app</string>");
    let description = unit.lines().find(|line| line.starts_with("Description=aos heartbeat (aos-app-")).unwrap();
    print("other/app", "systemd").exits(0).never_says(description);
    print("line\nbreak", "systemd").exits(1).says("hint: its paths must be UTF-8, with no line breaks");
}

#[test]
fn an_install_that_cannot_work_says_why_and_writes_nothing() {
    let project = with_managers(PLAN);
    let by_hand = project.start(&["run"]);
    project.await_barrier("work");
    systemd(&project, &["install"]).exits(1).says(&format!("hint: `kill {}`", by_hand.process().0));
    by_hand.kill();
    project.fake("systemctl", "echo 'Failed to connect to bus' >&2; exit 1");
    systemd(&project, &["install"]).exits(1).says("Failed to connect to bus").says("aos run --detach");
    assert!(!project.home().join(".config/systemd").exists());

    project.fake("systemctl", "[ $2 != restart ]");
    systemd(&project, &["install"]).exits(1).says("did not start").says("journalctl --user --unit aos-project-");
}

#[test]
fn the_service_of_a_deleted_project_can_still_be_removed() {
    let project = with_managers("[tasks.first]\ncommand = 'true'");
    project.aos(&["--root", "gone/.aos", "init"]).exits(0);
    systemd(&project, &["--root", "gone", "install"]).exits(0);
    project.aos(&["--root", "gone", "stop"]).exits(0);
    std::fs::remove_dir_all(project.path("gone")).unwrap();
    systemd(&project, &["--root", "gone", "uninstall"]).exits(0).says("Removed the service aos-gone-");
}

/// The socket that systemd would listen on.
struct Listener(UnixDatagram);

impl Listener {
    fn start(project: &Project) -> (Self, Running) {
        let path = project.home().join("notify");
        let socket = UnixDatagram::bind(&path).unwrap();
        socket.set_nonblocking(true).unwrap();
        let mut service = project.command(&["service", "run"]);
        service.env("NOTIFY_SOCKET", path).env("WATCHDOG_USEC", "200000").env("INVOCATION_ID", "1");
        (Self(socket), Running::start(&mut service))
    }

    fn heard(&self) -> Vec<String> {
        let mut buffer = [0; 1024];
        std::iter::from_fn(|| self.0.recv(&mut buffer).ok().map(|n| String::from_utf8_lossy(&buffer[..n]).into()))
            .collect()
    }

    #[track_caller]
    fn await_messages(&self, text: &str, count: usize) {
        let mut heard = 0;
        wait_until(&format!("systemd hears {text:?}"), || {
            heard += self.heard().iter().filter(|message| message.contains(text)).count();
            heard >= count
        });
    }
}

#[test]
fn systemd_hears_ready_and_is_fed_between_distant_ticks_and_jobs_know_nothing_of_it() {
    let project = Project::with_plan(PLAN);
    project.configure(json!({"interval_s": 3600})).apply();
    let (systemd, _service) = Listener::start(&project);
    systemd.await_messages("READY=1\nSTATUS=active, 0 of 1 done: A test", 1);
    systemd.await_messages("WATCHDOG=1", 20);
    assert_eq!(project.events_of("tick").len(), 1);
    project.open_barrier("work").await_goal("achieved");
    let inherited = project.read("env.txt");
    assert!(inherited.contains("AOS_JOB="));
    assert!(
        !["NOTIFY_SOCKET", "WATCHDOG_", "INVOCATION_ID"].iter().any(|name| inherited.contains(name)),
        "{inherited}"
    );
}

#[test]
fn the_watchdog_is_fed_during_a_backoff_and_starves_while_the_loop_is_stuck() {
    let project = Project::with_plan(PLAN);
    project.configure(json!({"interval_s": 3600})).apply();
    let (systemd, service) = Listener::start(&project);
    let job: Process = project.await_barrier("work");

    let lock = std::fs::File::open(project.root().join("run/write.lock")).unwrap();
    lock.lock().unwrap();
    project.configure(json!({"interval_s": 3000}));
    wait_until("the feeding stops", || {
        systemd.heard();
        std::thread::sleep(Duration::from_secs(1));
        systemd.heard().is_empty()
    });
    drop(lock);
    systemd.await_messages("WATCHDOG=1", 5);

    let log = project.root().join("state/events.ndjson");
    let whole = std::fs::read(&log).unwrap();
    std::fs::write(&log, [&whole[..], b"damage\n", &whole[..]].concat()).unwrap();
    service.await_output("the next tick is in 15m");
    systemd.await_messages("WATCHDOG=1", 20);
    service.signal(Signal::KILL);
    assert!(job.is_alive());
    std::fs::write(&log, whole).unwrap();
}

#[cfg(target_os = "linux")]
#[test]
fn a_root_with_no_goal_is_ready_too_and_says_so_on_an_abstract_socket() {
    use std::os::linux::net::SocketAddrExt;

    let project = Project::new();
    project.aos(&["init"]).exits(0);
    let name = project.home().display().to_string();
    let socket = UnixDatagram::bind_addr(&std::os::unix::net::SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    socket.set_nonblocking(true).unwrap();
    let service = Running::start(project.command(&["service", "run"]).env("NOTIFY_SOCKET", format!("@{name}")));
    Listener(socket).await_messages("READY=1\nSTATUS=waiting for a goal", 1);
    service.signal(Signal::TERM);
    service.finish().exits(0);
}
