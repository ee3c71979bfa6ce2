//! Which accounts of the machine can read the dashboard.

use std::net::{IpAddr, Ipv4Addr, TcpStream};

use crate::support::{Project, Served};

const PLAN: &str = "[tasks.ship]\ndescription = 'A private brief'";

/// An IPv4 socket's address for us, and an IPv6 socket's if this machine has those.
fn addresses(served: &Served) -> Vec<(IpAddr, u16)> {
    let mapped = (IpAddr::from(Ipv4Addr::LOCALHOST.to_ipv6_mapped()), served.port);
    let mut addresses = vec![(Ipv4Addr::LOCALHOST.into(), served.port)];
    addresses.extend(TcpStream::connect(mapped).is_ok().then_some(mapped));
    addresses
}

#[test]
fn the_owner_reads_from_either_kind_of_socket() {
    let project = Project::with_plan(PLAN);
    let served = project.apply().serve(&["serve"]);
    for address in addresses(&served) {
        let reply = served.send_on(TcpStream::connect(address).unwrap(), "GET /api/task?task=ship", &[], "");
        assert!(reply.body.contains("A private brief"), "{address:?}: {reply:?}");
    }
}

/// Linux lets one thread take another account, and a socket belongs to the account that made it.
#[cfg(target_os = "linux")]
fn connect_as_nobody(address: (IpAddr, u16)) -> TcpStream {
    let connect = move || {
        rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65534)).unwrap();
        TcpStream::connect(address).unwrap()
    };
    std::thread::spawn(connect).join().unwrap()
}

#[cfg(target_os = "linux")]
#[test]
fn another_account_gets_only_health_and_metrics() {
    if !rustix::process::geteuid().is_root() {
        return eprintln!("skipped: only root can act as a second account");
    }
    let project = Project::with_plan(PLAN);
    let served = project.apply().serve(&["serve", "--control"]);
    let link = format!("/login?token={}", served.token());
    for address in addresses(&served) {
        let get = |path: &str| served.send_on(connect_as_nobody(address), &format!("GET {path}"), &[], "");
        let routes =
            "/ /api/state /api/feed /api/task?task=ship /api/events /api/projects /api/sessions /metrics/../api/state";
        for path in routes.split(' ').chain([link.as_str()]) {
            get(path).refuses(403, "the account that started it");
        }
        assert!(get("/metrics").body.contains("aos_tasks{"));
        assert_eq!(get("/healthz").status, served.get("/healthz").status);
        assert_eq!(get("/healthz?project=none").body, r#"{"error":"Not Found"}"#);
    }
    let headers = [&served.log_in(), &served.origin(), super::JSON];
    let stolen = served.send_on(connect_as_nobody(addresses(&served)[0]), "POST /api/control", &headers, super::PAUSE);
    stolen.refuses(403, "the account that started it");
}
