//! Links the binaries at a fixed address. The hook and each supervisor are new processes, and the loader would spend
//! much of their time and memory filling in the pointers of code that they never run.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu") {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
