//! The included `store` module needs this variable. No checkpoint outlives a fuzz run, so any value will do.

fn main() {
    println!("cargo::rustc-env=AOS_STATE_VERSION=fuzz");
}
