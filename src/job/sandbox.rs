//! Confines a command: it may read anything, and write only where it is told and in temporary folders.

mod bubblewrap;
pub mod job_rules;
pub mod macos;
mod seatbelt;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};

use crate::store::hinted;

/// Paths are absolute. The rule for the longest path wins, and a path in both lists is read-only.
#[derive(Clone, Debug, PartialEq)]
pub struct Confinement {
    /// Files or folders. One that is missing when the command starts is left out.
    pub writable: Vec<PathBuf>,
    /// Read-only even below a writable path, and kept in sight even below a temporary folder.
    pub hidden_from_writing: Vec<PathBuf>,
    pub network: bool,
    /// Where the command starts. It is writable only if `writable` says so.
    pub folder: PathBuf,
}

/// The program and arguments to put before a command.
///
/// The command stays in its caller's process group, so that it can be frozen. The caller must therefore have no
/// controlling terminal, as a supervisor has none: the command could type into it.
pub fn wrapper(confinement: &Confinement) -> Vec<OsString> {
    let host = Host::this_one();
    if cfg!(target_os = "macos") {
        seatbelt::arguments(confinement, &host)
    } else {
        bubblewrap::arguments(confinement, &host)
    }
}

/// Starts an empty command in a sandbox, to learn whether this machine can.
pub fn probe(network: bool) -> Result<()> {
    let confinement = Confinement { writable: vec![], hidden_from_writing: vec![], network, folder: "/".into() };
    let hint = if cfg!(target_os = "macos") { seatbelt::hint } else { bubblewrap::hint };
    try_out(&wrapper(&confinement), hint)
}

/// `hint` is given the program's complaint, or `None` if the program itself could not be run.
fn try_out(wrapper: &[OsString], hint: fn(Option<&str>) -> &'static str) -> Result<()> {
    let program = &wrapper[0];
    match Command::new(program).args(&wrapper[1..]).args(["/bin/sh", "-c", ":"]).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.lines().next().map_or_else(|| output.status.to_string(), str::to_owned);
            bail!(hinted(format!("the sandbox cannot start: {said}"), hint(Some(&said))))
        }
        Err(error) => {
            bail!(hinted(format!("the sandbox cannot start: cannot run {}: {error}", program.display()), hint(None)))
        }
    }
}

/// What the sandbox must know of the machine.
#[derive(Default)]
struct Host {
    /// Folders for temporary files.
    temporary: Vec<PathBuf>,
    /// Folders where services listen. A read-only mount does not stop a connection to a socket.
    services: Vec<PathBuf>,
    /// Sockets elsewhere whose listeners would act for the command, outside the sandbox.
    sockets: Vec<PathBuf>,
    /// What any command needs to see, wherever it lies: its programs and its home.
    needed: Vec<PathBuf>,
    /// What looking up a host name needs.
    resolver: Vec<PathBuf>,
}

impl Host {
    fn this_one() -> Self {
        let variable = |name: &str| env::var_os(name).map(PathBuf::from);
        let mut temporary = vec![PathBuf::from("/tmp"), "/var/tmp".into()];
        temporary.push(if cfg!(target_os = "macos") { env::temp_dir() } else { "/dev/shm".into() });
        let services = [Some("/run".into()), Some("/var/run".into()), variable("XDG_RUNTIME_DIR")];

        let addresses = ["DOCKER_HOST", "CONTAINER_HOST", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK", "TMUX"];
        let mut sockets: Vec<_> = addresses.iter().filter_map(|name| socket_in(&env::var(name).ok()?)).collect();
        let desktop = [".docker/run/docker.sock", ".docker/desktop/docker.sock"];
        sockets.extend(desktop.iter().filter_map(|socket| Some(variable("HOME")?.join(socket))));
        sockets.retain(|socket| socket.metadata().is_ok_and(|found| found.file_type().is_socket()));

        let mut needed: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        needed.extend([variable("HOME"), env::current_exe().ok()].into_iter().flatten());
        // NixOS keeps its programs here.
        needed.push("/run/current-system".into());
        needed.retain(|path| path.is_absolute() && path.exists());
        Self {
            temporary: real(&temporary).collect(),
            services: real(services.iter().flatten()).collect(),
            sockets: real(&sockets).collect(),
            needed,
            resolver: real(&["/etc/resolv.conf".into()]).collect(),
        }
    }

    /// The entry of a temporary folder that holds `path`: `/tmp/a` for `/tmp/a/project`.
    fn temporary_entry(&self, path: &Path) -> Option<PathBuf> {
        let folder = self.temporary.iter().filter(|folder| path.starts_with(folder)).max()?;
        Some(folder.join(path.strip_prefix(folder).ok()?.components().next()?))
    }
}

/// The path in `/a`, `unix:///a`, `unix:path=/a,guid=1` or `/a,12,0`.
fn socket_in(address: &str) -> Option<PathBuf> {
    let path = address.strip_prefix("unix://").or(address.strip_prefix("unix:path=")).unwrap_or(address);
    path.split([',', ';']).next().filter(|path| path.starts_with('/')).map(PathBuf::from)
}

/// Those that exist, with links resolved: both systems judge the place, not the name that it was reached by.
fn real<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> impl Iterator<Item = PathBuf> {
    paths.into_iter().filter_map(|path| path.canonicalize().ok())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Access {
    Read,
    Write,
    Temporary,
}

/// In this map's order a folder comes before all that is below it, so later rules may override earlier ones.
type Rules = BTreeMap<PathBuf, Access>;

/// The access that `path` has by the nearest rule at or above it.
fn access(rules: &Rules, path: &Path) -> Access {
    path.ancestors().find_map(|above| rules.get(above).copied()).unwrap_or(Access::Read)
}

impl Confinement {
    /// The paths that must be in sight, as they were given and as they really are.
    fn in_sight(&self, host: &Host) -> Vec<PathBuf> {
        let given = || self.writable.iter().chain(&self.hidden_from_writing).chain([&self.folder]).chain(&host.needed);
        given().filter(|path| path.exists()).cloned().chain(real(given())).collect()
    }

    fn rules(&self, host: &Host) -> Rules {
        let mut rules: Rules = host.temporary.iter().map(|folder| (folder.clone(), Access::Temporary)).collect();
        rules.extend(real(&self.writable).map(|path| (path, Access::Write)));
        rules.extend(real(&self.hidden_from_writing).map(|path| (path, Access::Read)));
        // A project that lies in a temporary folder is no temporary file.
        for entry in self.in_sight(host).iter().filter_map(|path| host.temporary_entry(path)) {
            if access(&rules, &entry) == Access::Temporary {
                rules.entry(entry).or_insert(Access::Read);
            }
        }
        rules
    }
}

/// The writable folders above a read-only path. Renaming one would make room for a forgery of that path.
fn pinned(rules: &Rules) -> Vec<PathBuf> {
    let read_only = rules.iter().filter(|(_, access)| **access == Access::Read);
    let above = read_only.flat_map(|(path, _)| path.ancestors().skip(1));
    above.filter(|folder| access(rules, folder) == Access::Write).map(Path::to_owned).collect()
}
