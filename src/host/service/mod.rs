//! One service for each root: a systemd user unit, or a launchd agent.

mod launchd;
pub mod secrets;
mod systemd;
mod variables;

use std::collections::BTreeMap;
use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::otlp::Setup;
use crate::model::Digest;
use crate::model::text::slug;
use crate::store::{Root, files, hinted, registry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Default for Manager {
    fn default() -> Self {
        if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd }
    }
}

/// All that a service takes from the shell that installs it.
#[derive(Serialize, Deserialize)]
pub struct Captured {
    pub program: PathBuf,
    pub path: String,
    /// OpenTelemetry's variables. Headers hold keys, so these stay out of the definition.
    #[serde(default)]
    pub telemetry: BTreeMap<String, String>,
    /// Those of providers, proxies and certificates that hold no secret.
    #[serde(default)]
    pub settings: BTreeMap<String, String>,
}

impl Captured {
    pub fn now() -> Result<Self> {
        let path = env::var("PATH")
            .ok()
            .ok_or_else(|| hinted("PATH is unset, or is not UTF-8", "the service needs it to find commands"))?;
        let variables::Sorted { telemetry, settings, .. } = variables::of_this_shell();
        Ok(Self { program: env::current_exe()?, path, telemetry, settings })
    }

    /// It is kept beside the secrets file.
    fn record(secrets_file: &Path) -> PathBuf {
        secrets_file.with_extension("json")
    }

    fn load(secrets_file: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::record(secrets_file)).ok()?).ok()
    }
}

/// What a service adds to its environment. The user's own file has the last word.
pub fn variables(secrets_file: &Path) -> Result<BTreeMap<String, String>> {
    let mut variables = BTreeMap::new();
    if let Some(captured) = Captured::load(secrets_file) {
        variables.extend(captured.telemetry);
        variables.extend(captured.settings);
    }
    variables.extend(secrets::read(secrets_file)?);
    Ok(variables)
}

/// What the manager says of a service.
#[derive(Debug, Serialize)]
pub struct ServiceStatus {
    /// In the manager's own words.
    pub state: String,
    /// Missing unless it is running.
    pub pid: Option<u32>,
    pub starts_at_login: bool,
}

pub struct Service {
    pub manager: Manager,
    pub name: String,
    root: Root,
    home: PathBuf,
    config: PathBuf,
}

impl Service {
    /// The root need not exist any more.
    pub fn of(root: &Root, manager: Manager) -> Result<Self> {
        let (home, config) = env::home_dir()
            .zip(registry::config_home())
            .ok_or_else(|| hinted("there is no home folder", "set HOME"))?;
        // Named for the working folder, which a project and its `.aos` share even after they are deleted.
        let project = root.workdir();
        let words = slug(&project.file_name().unwrap_or_default().to_string_lossy(), "root");
        let name = format!("aos-{words}-{:.8}", Digest::of(project.as_os_str().as_encoded_bytes()).short());
        Ok(Self { manager, name, root: root.clone(), config, home })
    }

    pub fn file(&self) -> PathBuf {
        match self.manager {
            Manager::Systemd => self.config.join(format!("systemd/user/{}.service", self.name)),
            Manager::Launchd => self.home.join(format!("Library/LaunchAgents/{}.plist", self.name)),
        }
    }

    pub fn is_installed(&self) -> bool {
        self.file().exists()
    }

    /// Where the user may put variables for the service. We never write it.
    pub fn secrets_file(&self) -> PathBuf {
        self.config.join(format!("aos/{}.env", self.name))
    }

    fn record(&self) -> PathBuf {
        Captured::record(&self.secrets_file())
    }

    /// What the last install captured.
    pub fn captured(&self) -> Option<Captured> {
        Captured::load(&self.secrets_file())
    }

    /// The variables of this shell that agents may need, and that the service would not get.
    pub fn left_behind(&self) -> Vec<String> {
        let kept = secrets::read(&self.secrets_file()).unwrap_or_default();
        let mut names = variables::of_this_shell().withheld;
        names.retain(|name| kept.iter().all(|(known, _)| known != name));
        names
    }

    /// What to do if macOS keeps the service out of the project's folder. `None` where it has no reason to.
    pub fn privacy_advice(&self, program: &Path) -> Option<String> {
        match self.manager {
            Manager::Systemd => None,
            Manager::Launchd => launchd::privacy_advice(&self.home, self.root.workdir(), program),
        }
    }

    /// Where it exports spans to, from its next start on.
    pub fn tracing(&self) -> Setup {
        let variables = variables(&self.secrets_file()).unwrap_or_default();
        Setup::of(&|name| variables.get(name).cloned())
    }

    /// The unit, or the property list.
    pub fn definition(&self, captured: &Captured) -> Result<String> {
        let secrets = self.secrets_file();
        let (program, root, secrets) = (text(&captured.program)?, text(self.root.dir())?, text(&secrets)?);
        let command = [program, "--root", root, "service", "run", "--env-file", secrets];
        let path = text(Path::new(&captured.path))?;
        match self.manager {
            Manager::Systemd => systemd::unit(&self.name, &command, path),
            Manager::Launchd => Ok(launchd::plist(&self.name, &command, path, text(&launchd::log(self))?)),
        }
    }

    /// Writes the definition, and starts the service or starts it again.
    pub fn install(&self, captured: &Captured) -> Result<()> {
        let definition = self.definition(captured)?;
        // Asked first, so that a machine with no manager is left as it was.
        self.standing()?;
        write(&self.file(), definition.as_bytes())?;
        write(&self.record(), &serde_json::to_vec(captured)?)?;
        match self.manager {
            Manager::Systemd => systemd::start(self),
            Manager::Launchd => launchd::start(self),
        }
    }

    pub fn uninstall(&self) -> Result<()> {
        match self.manager {
            Manager::Systemd => systemd::stop(self)?,
            Manager::Launchd => launchd::stop(self)?,
        }
        for path in [self.file(), self.record()] {
            files::optional(fs::remove_file(&path)).with_context(|| files::cannot("remove", &path))?;
        }
        if self.manager == Manager::Systemd { systemd::reload() } else { Ok(()) }
    }

    pub fn standing(&self) -> Result<ServiceStatus> {
        match self.manager {
            Manager::Systemd => systemd::standing(self),
            Manager::Launchd => launchd::standing(self),
        }
    }

    /// `None` if the manager cannot say.
    pub fn outlives_logout(&self) -> Option<bool> {
        match self.manager {
            Manager::Systemd => super::logout::lingers(),
            Manager::Launchd => Some(false),
        }
    }

    /// The command that shows what the service has printed.
    pub fn log_command(&self) -> String {
        match self.manager {
            Manager::Systemd => format!("journalctl --user --unit {}", self.name),
            Manager::Launchd => {
                format!("tail {}", crate::model::text::shell_word(&launchd::log(self).to_string_lossy()))
            }
        }
    }
}

fn text(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.ok_or_else(|| {
        hinted(
            format!("a service cannot name {path:?}"),
            "its paths must be UTF-8, with no line breaks or other controls",
        )
    })
}

fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    files::make_folder(path.parent().unwrap_or(path))?;
    files::write(path, bytes).map(drop).with_context(|| files::cannot("write", path))
}

/// Fills in each `@KEY@` in one pass, so that a value is never searched for keys.
fn fill(template: &str, values: &[(&str, &str)]) -> String {
    let value_of = |part| values.iter().find(|(key, _)| *key == part).map_or(part, |(_, value)| *value);
    template.split('@').map(value_of).collect()
}
