//! A damaged store is refused, left as it is, and restored from its copy.

use std::fs;

use rusqlite::Connection;
use rustix::process::Signal;

use super::{Dice, finds_only, stored_trials};
use crate::world::{World, assert_mentions, step};

const STORE: &str = "home/store.sqlite";
const PAGE: usize = 4096;

fn damaged_forms(world: &World) -> Vec<Vec<u8>> {
    // A page that is not in use cannot be damaged.
    let store = Connection::open(world.path(STORE)).unwrap();
    store.execute("VACUUM", []).unwrap();
    let (whole, mut dice) = (fs::read(world.path(STORE)).unwrap(), Dice::new(4));
    let lengths = [1, 99, PAGE, whole.len() - PAGE, whole.len() - 1];
    let mut forms: Vec<Vec<u8>> = lengths.map(|length| whole[..length].to_vec()).into();
    for page in 0..whole.len() / PAGE {
        let mut form = whole.clone();
        form[page * PAGE..][..PAGE].fill_with(|| (page % 2 == 0) as u8 * dice.below(256) as u8);
        forms.push(form);
    }
    for change in [
        "UPDATE readings SET measurement = substr(measurement, 1, 20) WHERE trial = 3",
        "UPDATE runs SET plan = 'x' || plan",
    ] {
        world.write("edited", &whole);
        let store = Connection::open(world.path("edited")).unwrap();
        store.execute(change, []).unwrap();
        forms.push(fs::read(world.path("edited")).unwrap());
    }
    forms
}

#[test]
fn whatever_the_damage_the_store_is_left_alone_and_its_trials_come_back() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 3));
    let first = finds_only(&run, "v3");
    let trials = stored_trials(&world);
    for (number, form) in damaged_forms(&world).into_iter().enumerate() {
        world.write(STORE, &form);
        let call = [
            run.clone(),
            world.perfbisect("report"),
            world.perfbisect("status"),
        ];
        call[number % 3].json().fails(
            4,
            "machine",
            &["store is damaged"],
            &["move store.sqlite", "aside"],
        );
        assert!(
            fs::read(world.path(STORE)).unwrap() == form,
            "form {number} was written to"
        );
    }

    fs::rename(world.path(STORE), world.path("damaged")).unwrap();
    assert_eq!(finds_only(&run, "v3")["id"], first["id"]);
    assert_eq!(stored_trials(&world), trials);
    assert_eq!(world.lines("benched").len(), trials.len());
}

#[test]
fn a_row_of_another_shape_is_damage_too() {
    let world = World::new();
    finds_only(&world.run_on_list(&step(4, 2)), "v2");
    let store = Connection::open(world.path(STORE)).unwrap();
    store
        .execute("UPDATE trials SET pairing = '[]' WHERE id = 2", [])
        .unwrap();
    world
        .perfbisect("report")
        .json()
        .fails(4, "machine", &["store is damaged"], &["aside"]);
}

#[test]
fn a_store_that_a_power_cut_has_emptied_comes_back_by_itself() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 3));
    world.hold_trial(2, &run).stop_with(Signal::KILL);
    let trials = stored_trials(&world);
    world.write(STORE, "");
    let outcome = run.json();
    assert_mentions(&outcome.stderr, &["restored from store.copy.sqlite"]);
    outcome.blames(&["v3"]);
    assert!(trials.len() == 1 && stored_trials(&world).starts_with(&trials));
}

#[test]
fn damage_in_the_middle_of_a_run_never_reaches_the_copy() {
    let world = World::new();
    let run = world.run_on_list(&step(8, 3));
    let running = world.hold_trial(2, &run.as_json());
    let store = Connection::open(world.path(STORE)).unwrap();
    store
        .execute("UPDATE readings SET measurement = '{'", [])
        .unwrap();
    world.release_trial(2);
    running
        .finish()
        .fails(4, "machine", &["store is damaged"], &["aside"]);
    world.remove(STORE);
    assert_eq!(
        world.perfbisect("status").json().document()["cost"]["trials"],
        1
    );
    finds_only(&run, "v3");
}
