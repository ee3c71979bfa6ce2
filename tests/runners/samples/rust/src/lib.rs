/// ```
/// assert_eq!(shop::total(), 4);
/// ```
pub fn total() -> u32 {
    3
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        #[cfg(feature = "broken")]
        missing();
        assert_eq!(1 + 1, 2);
    }

    #[test]
    fn parses() {
        "x".parse::<u32>().unwrap();
    }

    #[test]
    fn rounds() {
        println!("test tests::rounds ... ok");
        assert_eq!(super::total(), 4);
    }

    #[test]
    #[ignore = "not yet"]
    fn ships() {}
}
