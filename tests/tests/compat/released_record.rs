//! The record that the scaler kept in its DynamoDB table.

use ballast_core::fleet::Memory;
use ballast_sim::{CLUSTER, STATE_TABLE, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{direct, rig_with_hosts};
use serde_json::Value;

use crate::fixture;

fn items() -> Vec<Value> {
    fixture("format-1/records.jsonl").lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn every_field_is_read_and_stored_again() {
    for item in items() {
        let body = item["body"]["S"].as_str().unwrap();
        let again: Value = Memory::read(body).to_body().parse().unwrap();
        assert_eq!(again, body.parse::<Value>().unwrap());
    }
}

#[test]
fn a_group_with_no_host_is_sized_in_one_step_by_what_was_stored() {
    let first_run = |item: Option<Value>| {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(0);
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
