//! `ballast pause` and `resume`.

use ballast_sim::{StepPolicy, World};
use jiff::Timestamp;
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
fn a_pause_outlasts_its_tag_and_resume_ends_it() {
    let account = Account::new(two_groups);
    account.run("pause").screen(0);
    account.world().groups.iter_mut().for_each(|group| group.tags.clear());
    assert_eq!(paused(&account), [true, true]);
    assert!(account.run("doctor --json").out.contains("scale-in is paused"));
    account.run("resume").screen(0);
    assert_eq!(paused(&account), [false, false]);
}

#[test]
fn a_tag_alone_is_a_pause_that_resume_ends() {
    let account = Account::new(two_groups);
    account.world().groups[0].tags.insert("ballast.paused".into(), "true".into());
    assert_eq!(paused(&account), [true, false]);
    account.run("resume").screen(0);
    assert_eq!(paused(&account), [false, false]);

    account.deny("autoscaling:PutScalingPolicy");
    let ran = account.run("pause --group spot");
    assert!(ran.code == 0 && ran.err.contains("apply may end the pause of spot"), "{ran}");
    assert_eq!(paused(&account), [false, true]);
}

#[test]
fn the_latest_pause_says_when_it_ends() {
    let account = Account::new(two_groups);
    for (flags, minutes) in
        [("", None), ("--for 1d12h", Some(2160)), ("--for 90m", Some(90)), ("", None)]
    {
        let before = Timestamp::now();
        let said = account.run(&format!("pause {flags}")).screen(0).to_owned();
        let report = account.run("status --json").json();
        let end = report["groups"][0]["paused_until"].as_str();
        let length = |end: &str| before.duration_until(end.parse().unwrap()).as_secs_f64() / 600.0;
        assert_eq!(end.map(|end| length(end).round() as i64 * 10), minutes, "{flags}");
        let until = end.unwrap_or("`ballast resume`");
        assert!(said.replace('\n', " ").contains(until), "{said}");
        assert!(account.run("status").screen(0).contains(&format!("paused until {until}")));
        assert_eq!(account.world().groups[0].disabled_policies.len(), 1);
    }
}

#[test]
fn a_bad_duration_changes_nothing() {
    let account = Account::new(two_groups);
    for length in ["90", "0s", "59s", "-1h", "366d", "1mo", "soon", "9999999999999h"] {
        let ran = account.run(&format!("pause --for {length}"));
        assert!(ran.code == 2 && ran.err.contains("from 1m to 365d"), "{ran}");
    }
    assert!(account.world().record.calls.is_empty());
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
    let unseen = warnings(|world| {
        world.faults.denied = ["lambda:ListFunctions".into(), "tag:GetResources".into()].into()
    });
    assert!(unseen.contains("may be missed") && unseen.contains("may not be obeyed"), "{unseen}");
}

#[test]
fn resume_says_if_a_suspended_process_still_stops_scale_in() {
    let account = Account::new(two_groups);
    account.world().groups[0].suspended.insert("AlarmNotification".into());
    assert!(account.run("resume").err.contains("AlarmNotification process is suspended"));
}
