//! The record that the scaler kept in its DynamoDB table.

use ballast_core::fleet::Memory;
use ballast_sim::{CLUSTER, STATE_TABLE, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{direct, rig_with_hosts};
use serde_json::Value;

use crate::fixture;

fn items() -> Vec<Value> {
    fixture("format-1/records.jsonl").lines().map(|line| line.parse().unwrap()).collect()
}

/// Takes these fields out of each value of the object.
fn take_from_each(object: &mut Value, names: &[&str]) {
    for value in object.as_object_mut().unwrap().values_mut() {
        value.as_object_mut().unwrap().retain(|name, _| !names.contains(&name.as_str()));
    }
}

#[test]
fn every_field_that_a_rule_still_uses_is_read_and_stored_again() {
    for item in items() {
        let body = item["body"]["S"].as_str().unwrap();
        let mut again: Value = Memory::read(body).to_body().parse().unwrap();
        take_from_each(&mut again["groups"], &["ledger"]);
        let mut stored: Value = body.parse().unwrap();
        stored.as_object_mut().unwrap().remove("learned_minimum");
        take_from_each(&mut stored["groups"], &["moved_back"]);
        take_from_each(&mut stored["waits"], &["trials", "placed_at", "judged_until"]);
        assert_eq!(again, stored);
    }
}

#[test]
fn back_offs_and_launches_that_were_stored_go_into_the_ledger() {
    let (mut back_offs, mut launches) = (0, 0);
    for item in items() {
        let body = item["body"]["S"].as_str().unwrap();
        let stored: Value = body.parse().unwrap();
        let again: Value = Memory::read(body).to_body().parse().unwrap();
        for (name, group) in again["groups"].as_object().unwrap() {
            for entry in group["ledger"].as_array().into_iter().flatten() {
                if let Some(service) = entry["cause"]["tasks"]["service"].as_str() {
                    let mut waits = stored["waits"].as_object().unwrap().iter();
                    let (_, wait) = waits.find(|(key, _)| key.starts_with(service)).unwrap();
                    assert_eq!(entry["back_off"]["until"], wait["trials"][name]["back_off_until"]);
                    back_offs += 1;
                } else {
                    assert_eq!(entry["open"]["at"], stored["groups"][name]["moved_back"]["at"]);
                    launches += 1;
                }
            }
        }
    }
    assert!(back_offs > 0 && launches > 0, "{back_offs} {launches}");
}

#[test]
fn a_group_with_no_host_is_sized_in_one_step_by_what_was_stored() {
    let first_run = |item: Option<Value>| {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(0);
            // As under that release's permissions.
            let reads = ["ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplateVersions"];
            rig.world().faults.denied.extend(reads.map(str::to_owned));
            rig.world().table.items.extend(item.map(|item| (CLUSTER.to_owned(), item)));
            rig.world().add_service(ServiceSpec::new("new", 40, TaskSpec::sized(1024, 1024)));
            direct(&mut rig, &[("STATE_TABLE", STATE_TABLE)]);
            rig.run(30).await;
            let world = rig.world();
            (world.groups[0].desired, revision(&world.table.items[CLUSTER]))
        })
    };
    assert_eq!(first_run(None).0, 1);
    let item = items().remove(0);
    let (hosts, written) = first_run(Some(item.clone()));
    assert!(hosts >= 10, "{hosts}");
    assert!(written > revision(&item));
}

fn revision(item: &Value) -> u64 {
    item["revision"]["N"].as_str().unwrap().parse().unwrap()
}
