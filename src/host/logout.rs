//! Whether closing the terminal, or logging out, will stop this process.

use std::process::Command;
use std::time::Duration;

use super::program;

const LONGEST_ANSWER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogoutEffect {
    Stops,
    Survives,
    Unknown,
}

pub fn on_closing_terminal() -> LogoutEffect {
    let has_terminal = std::fs::File::open("/dev/tty").is_ok();
    let is_multiplexed = ["TMUX", "STY", "ZELLIJ"].iter().any(|name| std::env::var_os(name).is_some());
    if has_terminal && !is_multiplexed && !ignores_hangup() { LogoutEffect::Stops } else { LogoutEffect::Survives }
}

/// For a process that no terminal's hangup reaches.
pub fn on_logging_out() -> LogoutEffect {
    let Ok(groups) = std::fs::read_to_string("/proc/self/cgroup") else { return LogoutEffect::Unknown };
    fate_in(&groups, lingers, kills_sessions)
}

/// systemd ends whole control groups, so ours says what becomes of us.
fn fate_in(
    groups: &str,
    lingers: impl Fn() -> Option<bool>,
    kills_sessions: impl Fn() -> Option<bool>,
) -> LogoutEffect {
    let survives = if groups.contains("/user@") {
        lingers()
    } else if groups.contains("/session-") {
        kills_sessions().map(|kills| !kills)
    } else {
        Some(true)
    };
    survives
        .map_or(LogoutEffect::Unknown, |survives| if survives { LogoutEffect::Survives } else { LogoutEffect::Stops })
}

/// Whether the user's services run while the user is logged out.
pub fn lingers() -> Option<bool> {
    yes_or_no(&of_user("Linger")?)
}

fn kills_sessions() -> Option<bool> {
    kills_sessions_of(&of_user("Name")?, &ask_logind(&["show-session"])?)
}

/// By logind.conf(5), the lists of users come before the switch, and root is spared unless others are named.
fn kills_sessions_of(user: &str, settings: &str) -> Option<bool> {
    let setting = |key: &str| settings.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let lists =
        |key| setting(key).filter(|users| !users.is_empty()).map(|users| users.split(' ').any(|name| name == user));
    if lists("KillExcludeUsers").unwrap_or(user == "root") {
        return Some(false);
    }
    lists("KillOnlyUsers").or_else(|| yes_or_no(setting("KillUserProcesses")?))
}

fn of_user(property: &str) -> Option<String> {
    let user = rustix::process::getuid().as_raw().to_string();
    ask_logind(&["show-user", &user, &format!("--property={property}"), "--value"])
}

fn ask_logind(question: &[&str]) -> Option<String> {
    Some(program::run(Command::new("loginctl").args(question), b"", LONGEST_ANSWER).ok()?.trim().to_owned())
}

fn yes_or_no(answer: &str) -> Option<bool> {
    match answer {
        "yes" => Some(true),
        "no" => Some(false),
        _ => None,
    }
}

/// True under `nohup`.
pub fn ignores_hangup() -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with no new action this only fills `action` in, and all zeroes is a valid value for it.
    unsafe {
        libc::sigaction(libc::SIGHUP, std::ptr::null(), action.as_mut_ptr()) == 0
            && action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_desktop_terminal_needs_lingering_and_a_login_session_needs_logind_to_spare_it() {
        let desktop = "0::/user.slice/user-1000.slice/user@1000.service/app.slice/vte-spawn-1.scope\n";
        let login = "0::/user.slice/user-1000.slice/session-3.scope\n";
        let fates = |groups| [Some(true), Some(false), None].map(|answer| fate_in(groups, || answer, || answer));
        assert_eq!(fates(desktop), [LogoutEffect::Survives, LogoutEffect::Stops, LogoutEffect::Unknown]);
        assert_eq!(fates(login), [LogoutEffect::Stops, LogoutEffect::Survives, LogoutEffect::Unknown]);
        assert_eq!(fates("0::/system.slice/cron.service\n"), [LogoutEffect::Survives; 3]);
    }

    #[test]
    fn loginds_lists_of_users_come_before_its_switch() {
        let kills = |settings| ["ana", "ben", "root"].map(|user| kills_sessions_of(user, settings).unwrap());
        assert_eq!(kills("KillUserProcesses=yes"), [true, true, false]);
        assert_eq!(kills("KillExcludeUsers=ben\nKillUserProcesses=yes"), [true, false, true]);
        assert_eq!(kills("KillOnlyUsers=cy ana\nKillUserProcesses=no"), [true, false, false]);
        assert_eq!(kills("KillUserProcesses=no"), [false; 3]);
    }
}
