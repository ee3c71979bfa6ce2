//! Each job has its own port and temporary folder, and no check passes on another process's server.

use std::io::Write;
use std::net::TcpListener;
use std::path::Path;

use serde_json::json;

use crate::support::{Project, wait_until};

/// `probe.py PORT TEXT` serves its folder's `answer` on the port, and passes if whoever answers there says the text. As
/// in a shell script, a server that cannot start only prints its error.
const PROBE: &str = r#"import os, socket, sys, threading, traceback
address = ("127.0.0.1", int(sys.argv[1]))
def serve(server):
    while True:
        server.accept()[0].sendall(open("answer", "rb").read())
try:
    server = socket.socket()
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind(address)
    server.listen()
    threading.Thread(target=serve, args=[server], daemon=True).start()
except OSError:
    traceback.print_exc()
os.system(os.environ.get("MEANWHILE", ""))
sys.exit(socket.create_connection(address).recv(9).strip().decode() != sys.argv[2])
"#;

/// Answers `right` to whoever connects, until the tests end.
fn start_other_server(port: u16) -> u16 {
    let server = TcpListener::bind(("127.0.0.1", port)).unwrap();
    let port = server.local_addr().unwrap().port();
    std::thread::spawn(move || server.incoming().flatten().for_each(|mut client| drop(client.write_all(b"right"))));
    port
}

fn with_wrong_answer(check: &str) -> Project {
    let project = Project::with_plan(&format!("[tasks.a]\ncommand = 'true'\nmax_attempts = 1\nchecks = ['{check}']"));
    project.write("probe.py", PROBE).write("answer", "wrong");
    project
}

#[test]
fn jobs_that_run_together_have_their_own_ports_and_temporary_folders() {
    let task =
        |id| format!("[tasks.{id}]\ncommand = 'echo $CI $PORT $TMPDIR >{id}; mkdir -m 0 $TMPDIR/left; barrier both'\n");
    let project = Project::with_plan(&(task("a") + &task("b")));
    let heartbeat = project.start_plan();
    project.await_barrier_times("both", 2);
    let [a, b] = ["a", "b"].map(|id| Vec::from_iter(project.read(id).split_whitespace().map(String::from)));
    assert_eq!([&a[0], &b[0]], ["1", "1"]);
    assert!(a[1] != b[1] && a[1].parse::<u16>().unwrap() > 1024, "{a:?} {b:?}");
    assert!(a[2] != b[2] && Path::new(&a[2]).is_dir() && !Path::new(&a[2]).starts_with(project.path("")));
    project.open_barrier("both");
    heartbeat.finish().exits(0);
    assert!(!Path::new(&a[2]).exists() && !Path::new(&b[2]).exists());
}

#[test]
fn the_temporary_folder_of_a_lost_job_is_removed() {
    let project = Project::with_plan("[tasks.a]\nmax_attempts = 1\ncommand = 'printf %s $TMPDIR >folder; barrier a'");
    let _heartbeat = project.start_plan();
    project.await_barrier("a");
    assert!(Path::new(&project.read("folder")).is_dir());
    project.supervisor_of("a").kill();
    wait_until("the folder is gone", || !Path::new(&project.read("folder")).exists());
}

#[test]
fn agents_setup_and_checks_all_have_ci_set() {
    let project = Project::in_worktrees("[tasks.a]\ndescription = 'echo $CI >ci'\nchecks = ['test $CI = 1']", &[]);
    project.configure(json!({"setup": "test $CI = 1"})).run_plan().exits(0);
    assert_eq!(project.on_branch("ci"), "1\n");
}

#[test]
fn a_server_that_takes_a_checks_own_port_cannot_pass_it() {
    let project = with_wrong_answer("echo $PORT >>ports; barrier check; python3 probe.py $PORT right 2>/dev/null");
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("check");
    start_other_server(project.read("ports").trim().parse().unwrap());
    project.open_barrier("check");
    heartbeat.finish().exits(3);
    assert_eq!(project.summary(), "a: failed");
}

#[test]
#[cfg(target_os = "linux")]
fn a_server_on_a_checks_fixed_port_cannot_pass_it() {
    let port = start_other_server(0);
    let project = with_wrong_answer(&format!("python3 probe.py {port} right"));
    project.run_plan().exits(3).says("another process listens on its port");
    assert_eq!(project.summary(), "a: failed");
}

#[test]
fn two_checks_with_one_fixed_port_each_test_their_own_server() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let task = |id, before, meanwhile| {
        let check = format!("cd {id}; {before}; MEANWHILE=\"{meanwhile}\" python3 ../probe.py {port} right");
        format!("[tasks.{id}]\ncommand = 'true'\nmax_attempts = 1\nchecks = ['{check}']\n")
    };
    let project = Project::with_plan(&(task("good", "true", "barrier serving") + &task("bad", "barrier late", "")));
    project.write("probe.py", PROBE).write("good/answer", "right").write("bad/answer", "wrong");
    let heartbeat = project.start(&["run", "plan.toml", "--exit-when", "idle"]);
    project.await_barrier("serving");
    project.open_barrier("late");
    wait_until("the second check waits", || project.aos(&["status"]).stdout.contains("two need the same port"));
    project.open_barrier("serving");
    heartbeat.finish().exits(3);
    assert_eq!(project.summary(), "good: done, bad: failed");
}

#[test]
fn a_check_that_causes_a_bind_error_on_purpose_still_passes() {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    with_wrong_answer(&format!("echo listen tcp :{port}: bind: address already in use")).run_plan().exits(0);
}
