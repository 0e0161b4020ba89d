//! Each link is broken in turn, with the real drainer on the simulator's clock.

use ballast_core::settings::{DrainSettings, Variables};
use ballast_lab::{Rig, WIRING};
use ballast_sim::{HOOK, QUEUE_URL, ServiceSpec, Sim, TaskSpec, virtual_time};

use super::*;

const FIRST: &str = "i-00000000000000001";

type Change = fn(&mut Rig);

struct Followed {
    ending: Ending,
    said: String,
    /// By the simulator's own account.
    cut: Vec<String>,
    tasks_left: Option<usize>,
}

/// Replaces the first of three hosts, which runs two tasks of six.
fn replace(variables: &[(&str, &str)], change: Change) -> Followed {
    virtual_time(async {
        let mut rig = Rig::new(Sim::new(1));
        rig.world().add_hosts(3);
        let task = TaskSpec { deregister_seconds: 30, ..TaskSpec::sized(256, 256) };
        rig.world().add_service(ServiceSpec::new("web", 6, task));
        rig.deploy_drainer(variables).unwrap();
        change(&mut rig);

        let lookup = |name: &str| WIRING.iter().find(|v| v.0 == name).map(|v| v.1.to_owned());
        let cluster = DrainSettings::read(Variables(&lookup)).unwrap().cluster;
        let operator = Operator::new(&rig.sim.config("operator"), &cluster);
        let wiring = Wiring {
            hooks: vec![HOOK.into()],
            heartbeat: rig.world().groups[0]
                .hook
                .as_ref()
                .map(|h| Duration::from_secs(h.heartbeat_seconds)),
            queue_url: Some(QUEUE_URL.into()),
            longest_silence: Duration::from_secs(120),
            ..Wiring::default()
        };
        let (id, mut said) = (FIRST.parse().unwrap(), String::new());
        let mut say = |text: &str| said += &format!("{text}\n");
        let faults = std::mem::take(&mut rig.world().faults);
        let before = Box::pin(Work::look(&operator, &id)).await.unwrap().unwrap();
        rig.world().faults = faults;
        let ending = tokio::select! {
            ending = Box::pin(follow(&operator, (&id, &before), &wiring, None, &mut say)) => ending.unwrap(),
            () = rig.run(7200) => panic!("it never ended"),
        };
        let world = rig.world();
        let cut = world.record.endings.iter().flat_map(|ending| ending.cut.clone()).collect();
        let tasks_left =
            world.hosts().iter().find(|host| host.id == FIRST).map(|host| host.tasks());
        Followed { ending, said, cut, tasks_left }
    })
}

fn deny(rig: &mut Rig, action: &str) {
    rig.world().faults.denied.insert(action.into());
}

fn link(followed: &Followed) -> Option<&str> {
    followed.ending.broken.as_ref().map(|(link, _)| *link)
}

#[test]
fn a_sound_deployment_passes_each_link_in_order() {
    let Followed { ending, said, tasks_left, .. } = replace(&[], |_| {});
    assert!(ending.is_clean() && tasks_left.is_none(), "{ending:?}\n{said}");
    let mut links = Vec::from_iter(said.lines().map(|line| line.split(':').next().unwrap()));
    links.dedup();
    assert_eq!(links, ["group", "hook", "queue", "drain", "release"], "{said}");
}

#[test]
fn an_empty_host_is_not_too_quick_to_follow() {
    let followed = replace(&[], |rig| {
        rig.world().set_desired("web", 0);
        rig.world().live_through(120);
    });
    assert!(followed.ending.is_clean(), "{}", followed.said);
}

#[test]
fn stale_reads_and_faults_raise_no_false_alarm() {
    let followed = replace(&[], |rig| {
        let faults = &mut rig.world().faults;
        (faults.stale_read, faults.throttle) = (0.5, 0.1);
    });
    assert!(followed.ending.is_clean(), "{}", followed.said);
}

#[test]
fn without_a_hook_the_tasks_are_cut() {
    let followed = replace(&[], |rig| rig.world().groups[0].hook = None);
    assert_eq!((link(&followed), followed.cut.len()), (Some("hook"), 2));
    assert_eq!(followed.ending.cut, Some(followed.cut));
}

#[test]
fn where_the_drainer_never_acts_the_tasks_are_moved_all_the_same() {
    let cases: [(Change, &str); 3] = [
        (|rig| rig.world().groups[0].hook_target = None, "queue"),
        (|rig| rig.lambda.consumer = None, "drainer"),
        (
            |rig| {
                rig.lambda.consumer = None;
                deny(rig, "sqs:GetQueueAttributes");
            },
            "queue or the drainer",
        ),
    ];
    for (change, expected) in cases {
        let followed = replace(&[], change);
        assert_eq!(link(&followed), Some(expected), "{}", followed.said);
        assert_eq!((followed.ending.cut, followed.tasks_left), (None, Some(0)));
    }
}

#[test]
fn a_hook_that_times_out_first_is_blamed_on_the_lost_notice() {
    let followed = replace(&[], |rig| {
        let group = &mut rig.world().groups[0];
        group.hook_target = None;
        group.hook.iter_mut().for_each(|hook| hook.heartbeat_seconds = 30);
    });
    assert_eq!((link(&followed), followed.cut.len()), (Some("queue"), 2));
    assert_eq!(followed.ending.cut, Some(followed.cut));
}

#[test]
fn a_dead_drainer_is_found_on_a_host_that_was_draining_already() {
    let followed = replace(&[], |rig| {
        rig.lambda.consumer = None;
        let mut world = rig.world();
        world.groups[0].hook.iter_mut().for_each(|hook| hook.heartbeat_seconds = 200);
        world.set_status(FIRST, "DRAINING");
    });
    assert_eq!((link(&followed), followed.cut.len()), (Some("drainer"), 0), "{}", followed.said);
}

#[test]
fn where_nobody_may_drain_the_host_the_operator_is_told_to() {
    let followed = replace(&[], |rig| deny(rig, "ecs:UpdateContainerInstancesState"));
    assert_eq!((link(&followed), followed.tasks_left), (Some("drainer"), Some(2)));
    assert!(followed.said.contains("SET THE HOST TO DRAINING"), "{}", followed.said);
}

#[test]
fn a_drainer_that_may_not_release_is_named() {
    let followed = replace(&[], |rig| deny(rig, "autoscaling:CompleteLifecycleAction"));
    assert_eq!((link(&followed), followed.tasks_left), (Some("release"), Some(0)));
}

#[test]
fn a_task_is_cut_only_if_it_outlasts_its_host() {
    let run_a_job =
        |rig: &mut Rig| assert!(rig.world().run_job(FIRST, TaskSpec::sized(128, 128), None));
    let stopped = replace(&[("DRAINING_TIMEOUT", "300")], run_a_job);
    let Ending { broken, cut, stopped } = stopped.ending;
    assert_eq!((broken, cut, stopped.len()), (None, Some(vec![]), 1));

    let cut =
        replace(&[("DRAINING_TIMEOUT", "300"), ("STOP_TASKS_BEFORE_TIMEOUT", "0")], run_a_job);
    assert_eq!((link(&cut), cut.cut.len()), (Some("drain"), 1));
    assert_eq!(cut.ending.cut, Some(cut.cut));
}
