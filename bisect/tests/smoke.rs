use bisect::*;
#[test]
fn a_step_without_noise_is_found_wherever_it_is() {
    for versions in [2, 3, 17, 129] {
        for culprit in 1..versions {
            let candidates = vec![Candidate::default(); versions];
            let mut trials = Vec::new();
            let verdict = loop {
                assert!(trials.len() < 20, "{trials:?}");
                match search(&Settings::default(), &candidates, &trials).step {
                    Step::Done(verdict) => break verdict,
                    Step::Measure { version, purpose } => {
                        let value = if version >= culprit { 120.0 } else { 100.0 };
                        trials.push(Trial::new(version, Some(value), purpose));
                    }
                }
            };
            assert_eq!(verdict.culprits[0].suspects, culprit..=culprit);
        }
    }
}
