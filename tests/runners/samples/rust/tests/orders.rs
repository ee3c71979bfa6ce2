#[test]
fn lists() {
    #[cfg(feature = "crash")]
    std::process::abort();
}

#[test]
#[should_panic]
fn refuses() {}
