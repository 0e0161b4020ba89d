//! Hosts that EC2 takes back.

use ballast_lab::Rig;
use ballast_sim::{Fate, ServiceSpec, TaskSpec, World, virtual_time};
use ballast_tests::scene::{drainer, metric, rig_with_hosts, timeline, until_ended};

const MARK: &str = "ecs:PutAttributes";

/// The first of its two hosts has a job that takes so long to stop.
fn cluster(stop_seconds: u32, variables: &[(&str, &str)]) -> (Rig, String) {
    let (mut rig, mut hosts) = rig_with_hosts(2);
    rig.world().add_service(ServiceSpec::new("web", 2, TaskSpec::sized(256, 256)));
    rig.world().run_job(&hosts[0], TaskSpec { stop_seconds, ..TaskSpec::sized(1, 1) }, None);
    drainer(&mut rig, variables);
    (rig, hosts.remove(0))
}

#[test]
fn either_warning_marks_the_host_and_drains_it() {
    for warn in [World::interrupt, World::interrupt_reservation] {
        virtual_time(async {
            let (mut rig, host) = cluster(5, &[]);
            warn(&mut rig.world(), &host);
            rig.run_until(5, |world| world.hosts()[0].statuses == ["DRAINING"]).await;
            assert!(rig.world().hosts()[0].attributes.contains_key("ballast.interrupted"));
            assert_eq!(until_ended(&mut rig, &host, 121).await.cut.len(), 0);
            assert_eq!(rig.world().record.calls_to(MARK), 1);
        });
    }
}

#[test]
fn a_mark_that_cannot_be_made_does_not_hold_up_the_drain() {
    let faults: [fn(&mut World, &str); 4] = [
        |world, _| world.faults.denied.extend([MARK.to_owned()]),
        |world, _| world.faults.throttled.extend([MARK]),
        |world, _| world.faults.hanging.extend([MARK]),
        |world, host| (0..10).for_each(|n| world.set_attribute(host, &format!("own-{n}"), "x")),
    ];
    for fault in faults {
        virtual_time(async {
            let (mut rig, host) = cluster(5, &[]);
            fault(&mut rig.world(), &host);
            rig.world().interrupt(&host);
            rig.run(3).await;
            assert_eq!(rig.world().hosts()[0].statuses, ["DRAINING"]);
            assert_eq!(until_ended(&mut rig, &host, 121).await.cut.len(), 0);
            assert!(rig.world().queue.is_empty());
        });
    }
}

#[test]
fn a_host_that_its_group_terminates_too_is_held_until_it_is_empty() {
    virtual_time(async {
        let (mut rig, host) = cluster(20, &[]);
        rig.world().interrupt(&host);
        rig.run(10).await;
        rig.world().terminate(&host, false);
        let ending = until_ended(&mut rig, &host, 121).await;
        assert!(ending.fate == Fate::Released && ending.at >= 80, "{ending:?}");
        rig.run(120).await;
        let counts = ["TasksStopped", "TasksForced", "TasksCut"].map(|name| metric(&rig, name));
        assert_eq!((counts, ending.cut.len()), ([1, 0, 0], 0), "{}", timeline(&rig));
        assert!(rig.world().queue.is_empty());
    });
}

#[test]
fn its_cut_tasks_count_once_and_it_is_released_once_it_has_gone() {
    // Its group may wait for an instance that has gone. ECS goes on showing the tasks of one whose
    // agent had disconnected.
    for (timeout, group_waits, connected) in
        [("auto", false, true), ("auto", true, true), ("auto", true, false), ("120", true, false)]
    {
        virtual_time(async {
            let (mut rig, host) = cluster(300, &[("DRAINING_TIMEOUT", timeout)]);
            rig.world().unknowns.lost_instance_listed_seconds = if group_waits { 120 } else { 0 };
            rig.world().interrupt(&host);
            rig.run(5).await;
            rig.world().terminate(&host, false);
            rig.run(95).await;
            rig.world().set_connected(&host, connected);
            let ending = until_ended(&mut rig, &host, 21).await;
            assert_eq!((ending.fate, ending.cut.len()), (Fate::Lost, 1));
            rig.run(if connected { 30 } else { 2000 }).await;
            let counts = ["TasksForced", "TasksCut"].map(|name| metric(&rig, name));
            assert!(counts == [0, 1] && rig.world().queue.is_empty(), "{}", timeline(&rig));
        });
    }
}

#[test]
fn a_short_timeout_that_stops_its_tasks_first_raises_no_alarm() {
    virtual_time(async {
        let (mut rig, host) = cluster(5, &[("DRAINING_TIMEOUT", "60")]);
        rig.world().interrupt(&host);
        rig.run(5).await;
        rig.world().terminate(&host, false);
        assert!(until_ended(&mut rig, &host, 60).await.cut.is_empty());
        assert_eq!((metric(&rig, "TasksStopped"), metric(&rig, "TasksForced")), (1, 0));
    });
}
