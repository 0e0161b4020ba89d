//! DRAIN_WAIT messages that were in the queue when the drainer was upgraded.

use ballast_core::drain::{Chain, Delivery, Request};
use ballast_core::settings::{DrainSettings, Variables};
use ballast_lab::WIRING;
use ballast_sim::{Fate, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{drainer, rig_with_hosts, timeline, until_ended};
use serde_json::Value;

use crate::{fixture, json_fixture};

const MESSAGES: [&str; 7] = [
    "format-1/drain-wait/hook.json",
    "format-1/drain-wait/hook-held.json",
    "format-1/drain-wait/hook-late.json",
    "format-1/drain-wait/hook-protected.json",
    "format-1/drain-wait/hook-services-unread.json",
    "format-1/drain-wait/reference-stack.json",
    "format-1/drain-wait/spot.json",
];

/// Reads a message when it is due, or else a minute into its drain.
fn chain(path: &str) -> Chain {
    let lookup = |name: &str| WIRING.iter().find(|pair| pair.0 == name).map(|pair| pair.1.into());
    let settings = DrainSettings::read(Variables(&lookup)).unwrap();
    let delivery = Delivery { body: &fixture(path), sent_at: None, first_delivered_at: None };
    let now =
        json_fixture(path)["DueAt"].as_str().unwrap_or("2026-01-01T00:01:00Z").parse().unwrap();
    match delivery.read(&settings, now) {
        Ok(Request::Drain(chain, None)) => *chain,
        other => panic!("{path}: {other:?}"),
    }
}

#[test]
fn every_field_is_read_and_passed_on() {
    for path in MESSAGES {
        let (stored, chain) = (json_fixture(path), chain(path));
        let passed_on: Value = chain.to_body().parse().unwrap();
        for (field, value) in stored.as_object().unwrap() {
            assert_eq!(&passed_on[field], value, "{path}: {field}");
        }
        let tasks = stored["Tasks"].as_object().into_iter().flat_map(|tasks| tasks.keys().cloned());
        assert_eq!(chain.task_ids(), Vec::from_iter(tasks), "{path}");
        assert_eq!(chain.action.is_none(), stored["Spot"] == true, "{path}");
    }
}

#[test]
fn each_carries_its_drain_on_and_no_task_is_cut() {
    for (path, timeout) in MESSAGES.iter().flat_map(|&path| [(path, "1800"), (path, "auto")]) {
        virtual_time(async {
            let (mut rig, hosts) = rig_with_hosts(2);
            let (host, mut wait) = (&hosts[0], json_fixture(path));
            let spot = wait["Spot"] == true;
            {
                let mut world = rig.world();
                world.add_service(ServiceSpec::new("web", 4, TaskSpec::sized(256, 256)));
                // With a number, only the drainer's StopTask ends this.
                let lasts = (timeout == "auto").then_some(3000);
                assert!(world.run_job(host, TaskSpec::sized(128, 128), lasts));
                match spot {
                    true => world.interrupt(host),
                    false => world.terminate(host, true),
                }
                world.live_through(1);
                world.set_status(host, "DRAINING");
                let notice: Value = world.queue.take()[0].parse().unwrap();
                // The simulator is free to change how it makes up names.
                for (field, today) in [
                    ("EC2InstanceId", Some(host.as_str())),
                    ("ContainerInstanceArn", Some(world.hosts()[0].arns()[0].as_str())),
                    ("LifecycleActionToken", notice["LifecycleActionToken"].as_str()),
                ] {
                    if let Some((stored, today)) = wait.get_mut(field).zip(today) {
                        *stored = today.into();
                    }
                }
                // Its ids may name tasks of the other host here, which `auto` would wait for.
                if timeout == "auto" {
                    wait.as_object_mut().unwrap().remove("Tasks");
                }
                world.send(wait.to_string(), 30);
            }
            drainer(&mut rig, &[("DRAINING_TIMEOUT", timeout)]);
            let ending =
                until_ended(&mut rig, host, if timeout == "auto" { 3200 } else { 1800 }).await;
            assert_eq!(ending.at >= 3000, timeout == "auto" && !spot, "{path}");
            let fate = if spot { Fate::Lost } else { Fate::Released };
            assert_eq!((ending.fate, ending.cut.len()), (fate, 0), "{path}\n{}", timeline(&rig));
            assert!(rig.world().queue.dead_letters.is_empty(), "{path}");
        });
    }
}
