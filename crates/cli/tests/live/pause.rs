//! `ballast pause` and `resume`.

use ballast_sim::{StepPolicy, World};
use serde_json::json;

use crate::support::{Account, deploy, shop};

fn two_groups(world: &mut World) {
    shop(world);
    world.add_hosts_to("spot", 1);
    let groups = ("AUTO_SCALING_GROUPS", "spot");
    deploy(world, &[groups, ("SCALING_MODE", "direct"), ("BALLAST_VERSION", "0.2.0")]);
}

fn paused(account: &Account) -> [bool; 2] {
    let report = account.run("status --json").json();
    [0, 1].map(|nth| report["groups"][nth]["paused"] == json!(true))
}

#[test]
fn one_command_covers_every_group_and_suspends_no_process() {
    let account = Account::new(two_groups);
    assert!(account.run("pause").screen(0).contains("paused for demo-hosts, spot"));
    assert_eq!(paused(&account), [true, true]);
    assert!(account.run("status").screen(0).contains("paused until `ballast resume`"));
    assert!(account.world().groups[0].suspended.is_empty());

    account.run("resume --group spot").screen(0);
    assert_eq!(paused(&account), [true, false]);
    for _ in 0..2 {
        account.run("resume").screen(0);
        assert_eq!(paused(&account), [false, false]);
    }
}

#[test]
fn a_mistyped_group_changes_nothing() {
    let account = Account::new(two_groups);
    let ran = account.run("pause --group spot --group typo");
    assert_eq!(ran.error(), r#"there is no group named "typo""#);
    assert_eq!(paused(&account), [false, false]);
}

#[test]
fn it_warns_of_whatever_would_still_remove_hosts() {
    let warnings = |change: fn(&mut World)| {
        let account = Account::new(|world| {
            two_groups(world);
            change(world);
        });
        account.run("pause").err
    };
    assert_eq!(warnings(|world| ballast_lab::add_template_policies(&mut world.groups[0])), "");
    assert_eq!(
        warnings(|world| world.groups[0].policies = StepPolicy::reference()),
        "warning: the scaling policy scale-in may still remove hosts of demo-hosts\n"
    );
    assert!(warnings(|world| deploy(world, &[])).contains("may be an older release"));
    assert!(
        warnings(|world| deploy(world, &[("AUTO_SCALING_GROUP", "")])).contains("names no group")
    );
    let unseen = warnings(|world| world.faults.denied = ["lambda:ListFunctions".into()].into());
    assert!(unseen.contains("may be missed") && unseen.contains("may not be obeyed"), "{unseen}");
}

#[test]
fn resume_says_if_a_suspended_process_still_stops_scale_in() {
    let account = Account::new(two_groups);
    account.world().groups[0].suspended.insert("AlarmNotification".into());
    assert!(account.run("resume").err.contains("AlarmNotification process is suspended"));
}
