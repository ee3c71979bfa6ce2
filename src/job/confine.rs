//! What a sandboxed job may write.

use std::ffi::OsString;

use anyhow::Result;

use super::files::JobFiles;
use super::launch::Launch;
use super::sandbox::{self, Confinement};
use crate::runtime;
use crate::store::files;
use crate::workspace::{self, Repository};

/// An agent CLI can do nothing without its model.
pub fn has_network(launch: &Launch) -> bool {
    launch.job.cli.is_some() || launch.sandbox.as_ref().is_none_or(|sandbox| sandbox.network)
}

/// What goes before the job's command. It is empty where no sandbox was asked for.
pub fn wrapper(launch: &Launch, job: &JobFiles) -> Result<Vec<OsString>> {
    let Some(settings) = &launch.sandbox else { return Ok(Vec::new()) };
    let (root, top) = (&job.root, launch.worktree.as_deref().unwrap_or(job.root.workdir()));
    // Only this one file, so that it cannot report for another job.
    files::private().append(true).create(true).open(job.reports())?;
    let mut writable = vec![top.to_owned(), job.reports()];
    writable.extend(launch.job.task().map(|task| root.artifacts_of(task)));
    writable.extend(settings.writable.iter().map(|path| workspace::expand_home(path)));

    let mut read_only = root.own_files();
    read_only.push(top.join(".git"));
    if let Ok(repository) = Repository::around(root.workdir(), Vec::new()) {
        read_only.push(repository.common);
        read_only.extend(launch.worktree.is_some().then_some(repository.top));
    }
    if let Some(cli) = &launch.job.cli {
        let home = runtime::adapter(cli.runtime).home();
        home.folders.iter().try_for_each(|folder| files::make_folder(folder))?;
        writable.extend(home.folders.into_iter().chain(home.files));
        read_only.extend(home.settings);
    }
    let folder = launch.folder(job).to_owned();
    Ok(sandbox::wrapper(&Confinement {
        writable,
        hidden_from_writing: read_only,
        network: has_network(launch),
        folder,
    }))
}
