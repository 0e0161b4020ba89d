//! Many drains at once, under ECS's rate limits. Run with `--nocapture` for the figures.

use ballast_lab::DRAINER;
use ballast_sim::{ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{drainer, rig_with_hosts, scaler, terminate};

struct Figures {
    calls_per_host: f64,
    /// The longest time without the metric.
    longest_gap: u64,
}

/// Terminates half of the hosts, each with two tasks that take 30 s to leave their load balancer.
async fn drain_at_once(count: u32) -> Figures {
    let (mut rig, hosts) = rig_with_hosts(2 * count);
    for (index, hosts) in hosts.chunks(20).enumerate() {
        let task = TaskSpec { deregister_seconds: 30, ..TaskSpec::sized(256, 256) };
        let service = ServiceSpec::new(&format!("service-{index}"), 40, task);
        rig.world().add_service_on(service, &[hosts, hosts].concat());
    }
    drainer(&mut rig, &[]);
    scaler(&mut rig, &[]);
    rig.run(50).await;
    hosts.iter().step_by(2).for_each(|host| rig.world().terminate(host, true));
    assert!(rig.run_until(1900, |world| world.queue.is_empty()).await, "the queue is not empty");
    let ended_at = rig.world().now();
    rig.run(70).await;

    let world = rig.world();
    assert_eq!((world.record.endings.len(), world.record.tasks_cut()), (count as usize, 0));
    assert!(world.queue.dead_letters.is_empty());
    let calls = world.record.calls.iter().filter(|((caller, _), _)| caller == DRAINER);
    let calls_per_host = calls.map(|(_, call)| call.count).sum::<u64>() as f64 / f64::from(count);
    let times: Vec<_> = world.record.metrics.iter().map(|s| s.at).chain([world.now()]).collect();
    let longest_gap = times.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    println!(
        "{count} hosts: released within {} s, {calls_per_host:.1} calls each, \
         at most {longest_gap} s without the metric",
        ended_at - 50
    );
    Figures { calls_per_host, longest_gap }
}

#[test]
fn calls_per_host_stay_flat_from_20_to_2000() {
    let [few, many, most] = [20, 200, 2000].map(|count| virtual_time(drain_at_once(count)));
    assert!(many.longest_gap < 90);
    assert!(many.calls_per_host.max(most.calls_per_host) <= few.calls_per_host * 1.25);
}

#[test]
fn a_host_with_500_finished_tasks_and_200_live_ones_has_a_small_message() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(0);
        let host = rig.world().add_hosts(1).remove(0);
        for (count, seconds) in [(500, 1), (200, 300)] {
            for _ in 0..count {
                assert!(rig.world().run_job(&host, TaskSpec::sized(1, 1), Some(seconds)));
            }
        }
        drainer(&mut rig, &[]);
        rig.run(5).await;
        let ending = terminate(&mut rig, &host, 400).await;
        assert!(ending.cut.is_empty() && ending.at >= 300, "{ending:?}");
        let longest = rig.world().record.longest_message;
        println!("the longest message has {longest} bytes");
        assert!(longest < 16 * 1024);
    });
}
