//! The metrics and log fields that users' alarms and queries name.

use ballast_core::log::{Decision, Level};
use ballast_sim::{TaskSpec, virtual_time};
use ballast_tests::scene::{direct, rig_with_hosts, scaler, terminate};
use serde_json::{Value, json};

#[test]
fn each_metric_keeps_its_name_unit_and_dimension() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(2);
        assert!(rig.world().run_job(&hosts[0], TaskSpec::sized(128, 128), None));
        direct(&mut rig, &[("DRAINING_TIMEOUT", "120"), ("REQUIRED_HOOK", "another")]);
        rig.world().groups[0].suspended.insert("Launch".into());
        terminate(&mut rig, &hosts[0], 300).await;
        rig.world().add_hosts(1);
        scaler(&mut rig, &[("SCALING_MODE", "alarms")]);
        rig.run(60).await;

        let (world, log) = (rig.world(), rig.log.borrow());
        let names = "SchedulableContainers SlotsPerHost TasksWithoutRoom LaunchesFailing SickHosts \
                     GroupsBlocked HooksMissing";
        for name in names.split(' ') {
            let sample = world.record.metrics.iter().find(|s| s.name == name).expect(name);
            assert_eq!((&*sample.namespace, &*sample.unit), ("demo", "Count"), "{name}");
            assert_eq!(sample.dimensions, [("ClusterName".into(), "demo".into())], "{name}");
        }
        for (name, unit) in [
            ("DrainSeconds", "Seconds"),
            ("DeadlinesHit", "Count"),
            ("TasksCut", "Count"),
            ("TasksStopped", "Count"),
        ] {
            let line = log.metrics.iter().find(|line| line[name].is_number()).expect(name);
            let declared = &line["_aws"]["CloudWatchMetrics"][0];
            let has = |list: &str, item| declared[list].as_array().unwrap().contains(&item);
            assert!(has("Metrics", json!({"Name": name, "Unit": unit})), "{line}");
            assert!(has("Dimensions", json!(["ClusterName"])), "{line}");
            assert!(declared["Namespace"] == "demo" && line["ClusterName"] == "demo", "{line}");
        }
    });
}

#[test]
fn a_decision_keeps_its_fields() {
    let mut decision = Decision::new(Level::Warn, "wait", "why").about("i-1");
    decision.tasks.insert("standalone".into(), vec!["5f0c".into()]);
    let line: Value = decision.to_json().parse().unwrap();
    assert_eq!(
        json!(["level", "decision", "hosts", "reason", "tasks"].map(|field| &line[field])),
        json!(["WARN", "wait", ["i-1"], "why", {"standalone": ["5f0c"]}])
    );
}
