//! Prints, as JSON, every kind of call that the functions make in each mode, for the test of the
//! shipped IAM policies. The scene takes each function down every path that makes a call.

use ballast_sim::{STATE_TABLE, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{direct, rig_with_hosts};
use serde_json::{Value, json};

fn main() {
    let calls = ["alarms", "dry-run", "direct"].map(|mode| virtual_time(record(mode)));
    println!("{:#}", Value::from(calls.concat()));
}

async fn record(mode: &str) -> Vec<Value> {
    let (mut rig, hosts) = rig_with_hosts(6);
    {
        let mut world = rig.world();
        let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(256, 256) };
        world.add_service(ServiceSpec::new("web", 6, task));
        world.run_job(&hosts[0], TaskSpec::sized(128, 128), None);
        // Both are left over from `direct` mode. One is then terminated, with a job to stop.
        for host in &hosts[..2] {
            world.set_attribute(host, "ballast.retiring", "0:0");
            world.set_status(host, "DRAINING");
        }
        world.terminate(&hosts[0], false);
        world.terminate(&hosts[2], false);
    }
    let table = ("STATE_TABLE", if mode == "alarms" { "" } else { STATE_TABLE });
    direct(&mut rig, &[("SCALING_MODE", mode), ("AWSVPC_TASKS_PER_HOST", "4"), table]);
    rig.run(1800).await;
    rig.world().set_desired("web", 40);
    rig.run(300).await;

    let world = rig.world();
    let calls = world.record.calls.iter().map(|((function, action), call)| {
        let context = Value::from_iter(call.context.clone());
        json!({"function": function, "mode": mode, "action": action, "resource": call.resource, "context": context})
    });
    calls.collect()
}
