use engine::Script;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::{World, script};

fn args() -> Vec<String> {
    vec!["a b".into(), "$(false);'".into()]
}

#[test]
fn arguments_arrive_intact() {
    let world = World::new();
    for text in [
        "printf '[%s]'",
        "printf '[%s]' # don't lose \"$@\"",
        "\n# start\nA=1 printf \\\r\n '[%s]';\r\n",
        "exec printf \"$(echo '[%s]' | cat)\" 2>&1",
        "true && printf '[%s]' \"$@\" | cat",
        "sh -c 'printf \"[%s]\" \"$@\"' name",
    ] {
        assert_eq!(
            world.run(&script(text).with_args(&args()).unwrap()).stdout,
            "[a b][$(false);']",
            "{text}"
        );
    }
}

#[test]
fn a_command_that_would_lose_arguments_is_refused() {
    for text in [
        "a | b",
        "a && b",
        "a; b",
        "a\nb",
        "a &",
        "(a)",
        "A=1",
        "a '$@' | b",
        "bash -lc 'a'",
        "a <<E\nx\nE",
    ] {
        assert!(script(text).with_args(&args()).is_err(), "{text}");
        assert!(script(text).with_args(&[]).is_ok(), "{text}");
    }
}

#[test]
fn mistakes_are_found_without_running_anything() {
    let world = World::new();
    assert!(script("echo 'open").check_syntax().is_err());
    assert!(script("exit 3").check_syntax().is_ok());
    assert!(Script::new("--build", " # nothing").is_err());
    let missing = |text| script(text).missing_program(&world.root);
    assert_eq!(
        missing("cd x && A=1 no-such-tool").as_deref(),
        Some("no-such-tool")
    );
    assert!(
        missing("\"$PB_ROOT/gone.sh\"")
            .unwrap()
            .ends_with("/gone.sh")
    );
    for text in [
        "./built",
        "PATH=bin own",
        ". env/activate; own",
        "git status",
        "if true; then own; fi",
    ] {
        assert_eq!(missing(text), None, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn delivery_only_ever_inserts_the_arguments(text in "[aé \n'\"\\\\$(){}`#;|<>2]{0,16}") {
        if let Ok(given) = Script::new("--serve", &text).and_then(|script| script.with_args(&args())) {
            prop_assert_eq!(given.text().replacen(" \"$@\"", "", 1), text);
        }
    }
}
