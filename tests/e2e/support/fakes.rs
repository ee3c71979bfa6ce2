//! Scripts the fake programs in `bin/`, which keep every test away from real agent CLIs and the machine's services.

use super::{Project, eventually};

impl Project {
    /// Makes the fake `program` run this shell script. From then on, every fake records its calls.
    pub fn fake(&self, program: &str, script: &str) -> &Self {
        std::fs::create_dir_all(self.home().join("fakes")).unwrap();
        std::fs::write(self.home().join(format!("fakes/{program}.sh")), script).unwrap();
        self
    }

    /// The arguments of each call, joined by spaces.
    pub fn calls(&self, program: &str) -> Vec<String> {
        let calls = std::fs::read_to_string(self.home().join(format!("fakes/{program}.calls")));
        calls.unwrap_or_default().lines().map(String::from).collect()
    }

    /// The prompt that a fake agent CLI was given in its `call`th run.
    pub fn prompt(&self, program: &str, call: usize) -> String {
        std::fs::read_to_string(self.home().join(format!("fakes/{program}.{call}.prompt"))).unwrap()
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
