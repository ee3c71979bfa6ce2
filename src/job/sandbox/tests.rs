//! Tests the arguments for both systems' sandboxes, without starting either.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use super::rules::socket_in;
use super::*;

/// A fake machine in a folder, whose path is left out of what the tests compare.
struct Machine {
    top: PathBuf,
    host: Host,
    _folder: tempfile::TempDir,
}

impl Machine {
    fn with(folders: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let top = folder.path().canonicalize().unwrap();
        folders.iter().for_each(|name| fs::create_dir_all(top.join(name)).unwrap());
        let host = Host { temporary: vec![top.join("tmp")], services: vec![top.join("run")], ..Host::default() };
        Self { top, host, _folder: folder }
    }

    fn confine(&self, writable: &[&str], read_only: &[&str]) -> Confinement {
        let paths = |names: &[&str]| names.iter().map(|name| self.top.join(name)).collect();
        Confinement { writable: paths(writable), read_only: paths(read_only), network: true, folder: "/".into() }
    }

    fn shown(&self, arguments: &[OsString]) -> String {
        arguments.join(" ".as_ref()).to_string_lossy().replace(&format!("{}/", self.top.display()), "")
    }

    fn mounts(&self, confinement: &Confinement) -> String {
        let all = self.shown(&bubblewrap::arguments(confinement, &self.host));
        all.split_once("/proc/bus /proc/bus ").unwrap().1.split_once(" --setenv").unwrap().0.to_owned()
    }
}

#[test]
fn deeper_paths_are_mounted_later_and_missing_ones_not_at_all() {
    let machine = Machine::with(&["a/state/reports", "both"]);
    assert_eq!(
        machine.mounts(&machine.confine(&["a/state/reports", "missing", "a", "both"], &["both", "a/state"])),
        "--bind a a --ro-bind a/state a/state --bind a/state/reports a/state/reports --ro-bind both both \
         --tmpfs run --tmpfs tmp"
    );
}

#[test]
fn a_project_in_a_temporary_folder_stays_in_sight_and_read_only() {
    let machine = Machine::with(&["tmp/x/project", "tmp/y/tree", "tmp/other"]);
    assert_eq!(
        machine.mounts(&machine.confine(&["tmp/y/tree"], &["tmp/x/project"])),
        "--tmpfs run --tmpfs tmp --ro-bind tmp/x tmp/x --ro-bind tmp/x/project tmp/x/project \
         --ro-bind tmp/y tmp/y --bind tmp/y/tree tmp/y/tree"
    );
}

#[test]
fn a_link_is_followed_and_the_way_to_a_read_only_path_is_pinned() {
    let machine = Machine::with(&["a/b/c"]);
    symlink("a", machine.top.join("link")).unwrap();
    assert_eq!(
        machine.mounts(&machine.confine(&["link"], &["link/b/c"])),
        "--bind a a --bind a/b a/b --ro-bind a/b/c a/b/c --tmpfs run --tmpfs tmp"
    );
}

#[test]
fn of_the_services_only_programs_and_the_resolver_come_back() {
    let mut machine = Machine::with(&["run/user/bin", "run/dns"]);
    machine.host.needed = vec![machine.top.join("run/user/bin")];
    machine.host.resolver = vec![machine.top.join("run/dns")];
    machine.host.sockets = vec![machine.top.join("run/user/bus"), machine.top.join("home/agent")];
    let rest = "--ro-bind run/user/bin run/user/bin --tmpfs tmp --ro-bind /dev/null home/agent";
    let online = machine.confine(&[], &[]);
    assert_eq!(machine.mounts(&online), format!("--tmpfs run --ro-bind run/dns run/dns {rest}"));
    assert_eq!(machine.mounts(&Confinement { network: false, ..online }), format!("--tmpfs run {rest}"));
}

#[test]
fn the_network_is_there_only_when_asked_for() {
    let machine = Machine::with(&[]);
    for network in [true, false] {
        let confinement = Confinement { network, ..machine.confine(&[], &[]) };
        let linux = machine.shown(&bubblewrap::arguments(&confinement, &machine.host));
        assert_eq!(linux.contains("--unshare-net"), !network);
        let macos = machine.shown(&seatbelt::arguments(&confinement, &machine.host));
        assert_eq!(macos.contains(r#"(remote ip "*:*")"#), network);
        assert_eq!(macos.contains(r#"(allow network-outbound (remote ip "localhost:*"))"#), !network);
    }
}

#[test]
fn on_macos_a_temporary_folder_takes_new_sockets_and_other_programs_stay_out_of_reach() {
    let machine = Machine::with(&["tmp/a"]);
    let _editor = std::os::unix::net::UnixListener::bind(machine.top.join("tmp/a/s")).unwrap();
    fs::write(machine.top.join("tmp/a/file"), "").unwrap();
    let arguments = seatbelt::arguments(&machine.confine(&[], &[]), &machine.host);
    let rules: Vec<_> = arguments[2].to_str().unwrap().lines().filter(|line| line.contains("param")).collect();
    assert_eq!(
        rules,
        [
            r#"(allow file-write* network* (subpath (param "PATH_0")))"#,
            r#"(deny network-outbound file-write-unlink (literal (param "PATH_1")))"#,
        ]
    );
    assert_eq!(machine.shown(&arguments[3..7]), "-D PATH_0=tmp -D PATH_1=tmp/a/s");
}

#[test]
fn a_profile_names_paths_only_by_parameter() {
    let odd = "a \")(allow default)";
    let machine = Machine::with(&[&format!("{odd}/state"), "tmp/project"]);
    let confinement = machine.confine(&[odd], &[&format!("{odd}/state"), "tmp/project"]);
    let arguments = seatbelt::arguments(&confinement, &machine.host);
    let rules: Vec<_> = arguments[2].to_str().unwrap().lines().filter(|line| line.contains("param")).collect();
    assert_eq!(
        rules,
        [
            r#"(allow file-write* network* (subpath (param "PATH_0")))"#,
            r#"(deny file-write* network* (subpath (param "PATH_1")))"#,
            r#"(allow file-write* network* (subpath (param "PATH_2")))"#,
            r#"(deny file-write* network* (subpath (param "PATH_3")))"#,
            r#"(deny file-write-unlink (literal (param "PATH_4")))"#,
        ]
    );
    assert_eq!(
        machine.shown(&arguments[3..13]),
        format!("-D PATH_0={odd} -D PATH_1={odd}/state -D PATH_2=tmp -D PATH_3=tmp/project -D PATH_4={odd}")
    );
}

#[test]
fn on_macos_a_shell_enters_the_folder() {
    let machine = Machine::with(&["a $b"]);
    let confinement = Confinement { folder: machine.top.join("a $b"), ..machine.confine(&[], &[]) };
    let arguments = seatbelt::arguments(&confinement, &machine.host);
    let inner = &arguments[arguments.iter().position(|argument| argument == "--").unwrap() + 1..];
    let output = Command::new(&inner[0]).args(&inner[1..]).args(["/bin/sh", "-c", "pwd"]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), confinement.folder.to_str().unwrap());
}

#[test]
fn socket_addresses_are_read() {
    for address in ["/a/b", "unix:///a/b", "unix:path=/a/b,guid=1", "/a/b,12,0"] {
        assert_eq!(socket_in(address), Some("/a/b".into()));
    }
    assert_eq!(socket_in("unix:abstract=/a/b"), None);
}

#[test]
fn a_failed_probe_says_why_and_what_to_do() {
    let failure = |wrapper: &[&str]| {
        let wrapper: Vec<_> = wrapper.iter().map(OsString::from).collect();
        run_probe(&wrapper, bubblewrap::hint)
            .err()
            .map(|error| crate::store::ErrorReport::of(&error).text())
            .unwrap_or_default()
    };
    assert_eq!(failure(&["/usr/bin/env"]), "");
    assert!(failure(&["/missing/bwrap"]).contains("\nhint: install bubblewrap"));
    let refused = failure(&["/bin/sh", "-c", "echo 'bwrap: no namespace' >&2; exit 1"]);
    assert!(refused.starts_with("the sandbox cannot start: bwrap: no namespace\nhint: bubblewrap must"), "{refused}");
}
