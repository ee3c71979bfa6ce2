//! Scripts the stand-ins in `bin/`, which keep every test away from the machine's own services and desktop.

use super::{Project, eventually};

impl Project {
    /// Has `program` run this shell script. From now on, every stand-in records its calls.
    pub fn stand_in(&self, program: &str, script: &str) -> &Self {
        std::fs::create_dir_all(self.home().join("stand-ins")).unwrap();
        std::fs::write(self.home().join(format!("stand-ins/{program}.sh")), script).unwrap();
        self
    }

    /// The arguments of each call, joined by spaces.
    pub fn calls(&self, program: &str) -> Vec<String> {
        let calls = std::fs::read_to_string(self.home().join(format!("stand-ins/{program}.calls")));
        calls.unwrap_or_default().lines().map(String::from).collect()
    }

    /// What the stand-in for an agent CLI was told at its `call`th run.
    pub fn prompt(&self, program: &str, call: usize) -> String {
        std::fs::read_to_string(self.home().join(format!("stand-ins/{program}.{call}.prompt"))).unwrap()
    }

    /// Waits until a file in the home folder has this many whole lines, and returns all that it has.
    #[track_caller]
    pub fn await_lines(&self, name: &str, count: usize) -> Vec<String> {
        eventually(&format!("{name} has {count} line(s)"), || {
            let text = std::fs::read_to_string(self.home().join(name)).ok().filter(|text| text.ends_with('\n'))?;
            Some(text.lines().map(String::from).collect::<Vec<_>>()).filter(|lines| lines.len() >= count)
        })
    }
}
