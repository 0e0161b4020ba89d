//! Every sample in `events/`, played as it is against the sandbox.

use std::path::{Path, PathBuf};

use ballast_core::log::{Ignored, Reason};
use ballast_lab::Rig;
use ballast_sim::{Fate, Hook, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{assert_reason, drainer, rig_with_hosts, scaler};
use serde_json::{Value, json};

type IsLogged = fn(&Reason) -> bool;
const EMPTY: IsLogged = |reason| *reason == Reason::Empty;

/// Each of the drainer's samples, the number of the host that it leads to the release of, and a
/// reason in the log.
const SAMPLES: [(&str, Option<usize>, IsLogged); 7] = [
    ("drain-wait", Some(4), EMPTY),
    ("mixed-batch", Some(6), |r| matches!(r, Reason::MessageFails { id, .. } if id == "message-2")),
    ("spot-warning", None, |reason| matches!(reason, Reason::SpotInterruption { .. })),
    ("termination", Some(1), EMPTY),
    ("termination-eventbridge", Some(3), EMPTY),
    ("termination-sns", Some(2), EMPTY),
    ("test-notification", None, |reason| *reason == Reason::Ignored(Ignored::TestNotification)),
];

fn directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../events")
}

fn sample(name: &str) -> Value {
    std::fs::read_to_string(directory().join(name).with_extension("json")).unwrap().parse().unwrap()
}

fn sandbox() -> (Rig, Vec<String>) {
    let (rig, hosts) = rig_with_hosts(6);
    rig.world().groups[0].hook = Some(Hook { heartbeat_seconds: 3600, played_by_hand: true });
    rig.world().add_service(ServiceSpec::new("web", 12, TaskSpec::sized(256, 512)));
    (rig, hosts)
}

#[test]
fn the_scalers_samples_count_the_slots_and_only_the_schedule_looks_for_spare_hosts() {
    for (name, looks) in [("schedule", true), ("queued-task", false)] {
        virtual_time(async {
            let (mut rig, _) = sandbox();
            let scaler = scaler(&mut rig, &[("SCALING_MODE", "direct")]);
            assert_eq!(scaler.invoke(&rig.sim, sample(name)).await.unwrap()["slots"], 30);
            assert_eq!(rig.world().record.calls_to("ecs:PutAttributes") > 0, looks, "{name}");
        });
    }
}

#[test]
fn each_other_sample_does_what_its_name_says() {
    let files = directory().read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(files.filter(|file| file.extension().unwrap() == "json").count(), SAMPLES.len() + 2);

    for (name, released, is_logged) in SAMPLES {
        virtual_time(async {
            let (mut rig, hosts) = sandbox();
            let reply = drainer(&mut rig, &[]).invoke(&rig.sim, sample(name)).await.unwrap();
            if name == "mixed-batch" {
                assert_eq!(reply, json!({"batchItemFailures": [{"itemIdentifier": "message-2"}]}));
            }
            rig.run(60).await;
            assert_reason(&rig, is_logged);
            let world = rig.world();
            let endings = world.record.endings.iter().map(|e| (&e.host, e.fate, e.cut.len()));
            let expected = released.map(|number| (&hosts[number - 1], Fate::Released, 0));
            assert_eq!(Vec::from_iter(endings), expected.as_slice(), "{name}");
        });
    }
}
