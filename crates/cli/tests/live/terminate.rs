//! `ballast drain --terminate`: what it refuses, and its time limit. The sandbox's test follows one to its end.

use ballast_sim::{TaskSpec, World};

use crate::support::{Account, Ran, deploy, host, run, shop};

type Change = fn(&mut World);

/// Fails if any host leaves service.
fn refusal(change: Change, args: &str, answer: &str) -> Ran {
    let account = Account::new(|world| {
        shop(world);
        deploy(world, &[]);
        change(world);
    });
    let before = account.world().hosts();
    let ran = run(&mut account.command(&format!("drain --terminate {} {args}", host(1))), answer);
    assert_eq!(account.world().hosts(), before, "{ran}");
    ran
}

#[test]
fn it_asks_first() {
    let ran = refusal(|_| {}, "", "n\n");
    assert!(ran.code == 1 && ran.err.contains("terminate and replace 1 host of demo"), "{ran}");
    assert_eq!(refusal(|_| {}, "", "").code, 2);
}

#[test]
fn its_question_names_jobs_and_protected_tasks_but_not_boot_time_tasks() {
    fn busy(world: &mut World) {
        deploy(world, &[("DRAINING_TIMEOUT", "auto")]);
        world.run_job(&host(1), TaskSpec::sized(1, 1), None);
        world.protect_tasks(&host(1), true);
    }
    let words = |ran: Ran| Vec::from_iter(ran.err.split_whitespace()).join(" ");
    let asked = words(refusal(busy, "", "n\n"));
    assert!(
        asked.contains("Jobs: app (") && asked.contains("Protected from scale-in: "),
        "{asked}"
    );
    assert!(asked.contains("deadline, at most 48h away, are stopped"), "{asked}");
    let named = |world: &mut World| {
        busy(world);
        deploy(world, &[("BOOT_TASKS", "app")]);
    };
    let asked = words(refusal(named, "", "n\n"));
    assert!(!asked.contains("Jobs:"), "{asked}");
}

#[test]
fn a_link_that_is_known_to_be_broken_costs_no_host() {
    let cases: &[(Change, &str)] = &[
        (|world| world.groups[0].hook = None, "hook:"),
        (|world| world.groups[0].hook_target = Some(ballast_sim::arn("sqs", "other")), "notices:"),
        (|world| world.faults.queue_deleted = true, "notices:"),
        (|world| world.deny_hook_role(true), "permissions:"),
        (|world| world.deployed.functions.clear(), "functions:"),
        (|world| world.deployed.mapping.partial_failures = false, "mapping:"),
        (|world| world.groups[0].hook.as_mut().unwrap().heartbeat_seconds = 30, "heartbeat:"),
        (|world| world.groups[0].suspended = ["Launch".into()].into(), "launches:"),
        (
            |world| world.faults.denied = ["autoscaling:DescribeLifecycleHooks".into()].into(),
            "hook:",
        ),
    ];
    for &(change, check) in cases {
        let ran = refusal(change, "--yes", "");
        assert!(ran.out.contains(check) && ran.out.contains("Nothing was terminated"), "{ran}");
        assert_eq!(ran.code, 1);
    }
}

#[test]
fn one_bad_host_among_several_stops_them_all() {
    assert!(refusal(|_| {}, "i-abc --yes", "").error().contains("i-abc is not a host"));
    let going = |world: &mut World| {
        world.terminate(&host(2), true);
        world.live_through(1);
    };
    let ran = refusal(going, &format!("{} --yes", host(2)), "");
    assert!(ran.error().contains("is Terminating:Wait in demo-hosts"), "{ran}");
}

#[test]
fn at_its_timeout_it_leaves_the_host_draining_and_the_rest_alone() {
    // No drainer runs here.
    let account = Account::new(|world| {
        shop(world);
        deploy(world, &[]);
    });
    let ran = account.run(&format!("drain --terminate --yes --timeout 0 {} {}", host(1), host(2)));
    assert!(ran.code == 1 && ran.err.contains(&format!("Left alone: {}", host(2))), "{ran}");
    let hosts = account.world().hosts();
    assert_eq!((&hosts[0].statuses, hosts[1].state), (&vec!["DRAINING"], "InService"));
}
