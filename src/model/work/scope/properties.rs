//! Checks `may_overlap` against the matcher, on random scopes and every short path.

use fastrand::Rng;

use super::Scope;

/// The lower case of Σ depends on what follows it.
const NAMES: [&str; 8] = ["a", "b", "ab", "ba", "aba", "a.b", "aΣ", "aΣb"];
const PLAIN: [&str; 9] = ["a", "a", "b", "b", "aΣ", ".", "*", "*", "?"];
const FANCY: [&str; 7] = ["**", "{a,b}", "{a/b,ba}", "[ab]", "[!a]", "\\a", ""];

/// Each scope, with whether it matches each path.
fn scopes(pieces: &[&str], count: usize) -> Vec<(Scope, Vec<bool>)> {
    let deeper =
        |paths: &Vec<String>| Some(paths.iter().flat_map(|p| NAMES.map(|name| format!("{p}/{name}"))).collect());
    let paths: Vec<String> =
        std::iter::successors(Some(NAMES.map(String::from).to_vec()), deeper).take(3).flatten().collect();
    let mut rng = Rng::with_seed(1);
    let name = |rng: &mut Rng| (0..rng.u8(1..3)).map(|_| *rng.choice(pieces).unwrap()).collect::<String>();
    let glob = |rng: &mut Rng| (0..rng.u8(1..4)).map(|_| name(rng)).collect::<Vec<_>>().join("/");
    let globs = |rng: &mut Rng| {
        (0..rng.u8(1..3)).map(|_| Scope::parse_glob(&glob(rng).into()).ok()).collect::<Option<Vec<_>>>()
    };
    let with_matches = |scope: Scope| {
        let matcher = scope.matcher();
        (scope, paths.iter().map(|path| matcher(path.as_ref())).collect())
    };
    std::iter::repeat_with(|| globs(&mut rng)).flatten().map(Scope).take(count).map(with_matches).collect()
}

fn share_a_path(ours: &[bool], theirs: &[bool]) -> bool {
    ours.iter().zip(theirs).any(|(ours, theirs)| *ours && *theirs)
}

#[test]
fn scopes_that_share_a_path_may_overlap_whichever_asks() {
    let scopes = [scopes(&PLAIN, 150), scopes(&[&PLAIN[..], &FANCY].concat(), 150)].concat();
    let mut shared = 0;
    for (n, (ours, our_paths)) in scopes.iter().enumerate() {
        for (theirs, their_paths) in &scopes[n..] {
            let answer = ours.may_overlap(theirs);
            assert_eq!(answer, theirs.may_overlap(ours), "{ours:?} {theirs:?}");
            if share_a_path(our_paths, their_paths) {
                assert!(answer, "{ours:?} {theirs:?}");
                shared += 1;
            }
        }
    }
    assert!(shared > 5000, "only {shared} pairs put it to the test");
}

#[test]
fn plain_paths_overlap_only_when_one_contains_the_other() {
    let mut scopes = scopes(&["a", "b"], 300);
    // Some name a path that is not among the short ones.
    scopes.retain(|(scope, _)| scope.0.iter().flat_map(|glob| glob.split('/')).all(|name| NAMES.contains(&name)));
    assert!(scopes.len() > 50);
    for (ours, our_paths) in &scopes {
        for (theirs, their_paths) in &scopes {
            assert_eq!(ours.may_overlap(theirs), share_a_path(our_paths, their_paths), "{ours:?} {theirs:?}");
        }
    }
}

#[test]
fn most_globs_that_share_no_path_are_apart() {
    let scopes = scopes(&PLAIN, 100);
    let pairs = scopes.iter().flat_map(|ours| scopes.iter().map(move |theirs| (ours, theirs)));
    let unshared = pairs.filter(|(ours, theirs)| !share_a_path(&ours.1, &theirs.1));
    let (needless, apart): (Vec<_>, Vec<_>) = unshared.partition(|(ours, theirs)| ours.0.may_overlap(&theirs.0));
    assert!(apart.len() > needless.len(), "{} apart, {} not", apart.len(), needless.len());
}
