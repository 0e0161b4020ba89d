//! Each check can fail. A stand-in does the harm, so these stay true whatever the functions become.

use std::cell::Cell;

use ballast_lab::{SCALER, Scenario};
use ballast_sim::{Function, GROUP, World};

use super::Breach::*;
use super::*;
use crate::sweep::on_all_cores;

/// Twelve tasks that fill three hosts. A bare key after it is the service's.
const FULL: &str = "[[hosts]]\ncount = 3\n[[service]]\nname = 'web'\ncpu = 512\ntasks = 12\n";
/// A drain of ten minutes begins at second 61, and a job that never ends holds it.
const HELD: &str = "settings.DRAINING_TIMEOUT = 600\nhosts = [{ count = 1 }]
    job = [{ host = 1, cpu = 1, memory = 1, stop_seconds = 3600 }]
    [[fault]]\nkind = 'terminate'\nat = 1\n";

/// What is found in so many minutes without the real scaler, and when.
fn found(minutes: u32, text: &str, mut meddle: impl FnMut(&mut Rig)) -> Vec<(Breach, u64)> {
    let case = Case::read(&format!("minutes = {minutes}\n{text}")).unwrap();
    let verdict = play(&case, None, |rig| {
        rig.lambda.scheduled = None;
        meddle(rig);
    });
    verdict.unwrap().violations.iter().map(|found| (found.breach, found.at)).collect()
}

/// The minute at which the breach is found, with `act` done to the world each minute.
fn minute_of(
    breach: Breach,
    minutes: u32,
    text: &str,
    act: impl Fn(u64, &mut World),
) -> Option<u64> {
    let found = found(minutes, text, |rig| {
        let world = &mut *rig.world();
        if world.now().is_multiple_of(MINUTE) {
            act(world.now() / MINUTE, world);
        }
    });
    found.iter().find(|(other, _)| *other == breach).map(|(_, at)| at / MINUTE)
}

fn raise(world: &mut World, hosts: i64) {
    let desired = i64::from(world.groups[0].desired) + hosts;
    drop(world.set_desired_capacity(SCALER, GROUP, desired));
}

fn set_status(world: &mut World, host: usize, status: &str) {
    let arns = world.hosts()[host].arns();
    world.update_container_instances_state(SCALER, &arns, status).unwrap();
}

fn terminate_newest(world: &mut World) {
    let host = world.hosts().pop().unwrap().id;
    world.terminate_instance(SCALER, &host, true).unwrap();
}

#[test]
fn the_built_in_scenarios_keep_every_guarantee() {
    let failures = on_all_cores(Scenario::BUILT_IN, |(name, text)| {
        let case = Case::read(&format!("#! twice_every = 7\n{text}")).unwrap();
        Vec::from_iter(
            judge(&case).unwrap().violations.iter().map(|found| format!("{name}: {found}")),
        )
    });
    assert_eq!(failures.concat(), [""; 0]);
}

#[test]
fn a_release_or_a_stop_before_its_time_is_found() {
    let slow = format!(
        "{FULL}stop_seconds = 120\nminimum_percent = 0\n[[fault]]\nkind = 'terminate'\nat = 1"
    );
    for (hides_stopping_tasks, minute) in [(false, None), (true, Some(1))] {
        let hide = |_, world: &mut World| world.faults.hide_stopping = hides_stopping_tasks;
        assert_eq!(minute_of(CutEarly, 10, &slow, hide), minute);
    }
    for (stop_at, minute) in [(6, Some(6)), (7, None)] {
        let stop = |now, world: &mut World| {
            assert!(now != stop_at || world.stop_task_call("0", "").is_ok());
        };
        assert_eq!(minute_of(StoppedEarly, 10, HELD, stop), minute);
    }
}

#[test]
fn time_that_an_outage_took_from_a_task_is_found() {
    let text = format!("{HELD}[[fault]]\nkind = 'drainer-throttled'\nat = 2\nuntil = 9");
    for (may_stop_tasks, minute) in [(true, None), (false, Some(11))] {
        let deny = |_, world: &mut World| {
            world.faults.denied.extend((!may_stop_tasks).then(|| "ecs:StopTask".to_owned()));
        };
        assert_eq!(minute_of(DrainShortened, 20, &text, deny), minute);
    }
}

#[test]
fn a_drain_that_is_dropped_is_found() {
    let lose = |now, world: &mut World| drop((now == 3).then(|| world.queue.take()));
    assert_eq!(minute_of(MessageLost, 15, HELD, lose), Some(3));
    assert_eq!(minute_of(ReleasedLate, 15, HELD, lose), Some(11));
    assert_eq!(minute_of(ReleasedLate, 15, HELD, |_, _| {}), None);
}

#[test]
fn messages_that_die_multiply_or_stay_are_found() {
    let garbage = |_, world: &mut World| world.send("{}".into(), 0);
    assert_eq!(minute_of(QueueStaysFull, 40, FULL, garbage), Some(18));
    assert_eq!(minute_of(DeadLetter, 40, FULL, garbage), Some(30));

    let text = format!("{HELD}[[fault]]\nkind = 'drainer-throttled'\nat = 2\nuntil = 9");
    let fork =
        |_, world: &mut World| world.queue.bodies().into_iter().for_each(|b| world.send(b, 0));
    assert_eq!(minute_of(MessagesMultiply, 10, &text, fork), Some(3));
}

#[test]
fn a_group_that_leaves_its_bounds_grows_or_flaps_is_found() {
    let too_far = |now, world: &mut World| raise(world, if now == 5 { 1000 } else { 0 });
    assert_eq!(minute_of(OutOfBounds, 10, FULL, too_far), Some(5));

    let deploys = format!("{FULL}deploy_at = {:?}", Vec::from_iter((0..300).step_by(30)));
    for (until, minute) in [(300, Some(300)), (120, None)] {
        let creep =
            |now: u64, world: &mut World| raise(world, (now % 25 == 5 && now < until).into());
        let text = format!("{deploys}\nminimum_percent = 50\nmaximum_percent = 100");
        assert_eq!(minute_of(KeepsGrowing, 300, &text, creep), minute);
    }

    let deploys = format!("{FULL}deploy_at = {:?}", Vec::from_iter((0..1000).step_by(30)));
    for (pause, max, minute) in [
        (0..0, 99, Some(1000)),
        (240..1000, 13, Some(1000)),
        (240..1000, 99, None),
        (240..965, 99, Some(1000)),
    ] {
        let creep = |now: u64, world: &mut World| {
            let every = if now > 960 { 5 } else { 25 };
            raise(world, (now % every == 4 && !pause.contains(&now)).into());
        };
        let text =
            format!("{deploys}\nminimum_percent = 50\nmaximum_percent = 100\n[group]\nmax = {max}");
        assert_eq!(minute_of(KeepsGrowing, 1000, &text, creep), minute, "{pause:?} {max}");
    }

    for (until, minute) in [(300, Some(161)), (130, None)] {
        let flap = |now: u64, world: &mut World| match now % 40 {
            0 if now < until => raise(world, 1),
            20 if now < until => terminate_newest(world),
            _ => {}
        };
        assert_eq!(minute_of(NeverSettles, 300, FULL, flap), minute);
    }
}

#[test]
fn beside_managed_scaling_an_idle_host_that_the_scaler_launches_again_is_a_flap() {
    let flap = |now: u64, world: &mut World| match now % 40 {
        0 => raise(world, 1),
        5 => set_status(world, 3, "DRAINING"),
        6 => terminate_newest(world),
        _ => {}
    };
    let text = format!("group.managed_target = 100\n{FULL}");
    assert_eq!(minute_of(NeverSettles, 300, &text, flap), Some(161));
}

#[test]
fn a_rise_has_levelled_off_twelve_hours_after_its_last_record() {
    let deploys = Vec::from_iter((0..1200).step_by(30));
    let text =
        format!("{FULL}deploy_at = {deploys:?}\nminimum_percent = 50\nmaximum_percent = 100");
    for (later, minute) in [(&[400][..], None), (&[400, 900], Some(1200))] {
        let creep = |now: u64, world: &mut World| {
            raise(world, ((now % 25 == 4 && now < 240) || later.contains(&now)).into());
        };
        assert_eq!(minute_of(KeepsGrowing, 1200, &text, creep), minute, "{later:?}");
    }
}

#[test]
fn harm_to_a_service_is_found() {
    let retire = |at| {
        move |now, world: &mut World| {
            (0..3).filter(|_| now == at).for_each(|h| set_status(world, h, "DRAINING"))
        }
    };
    let short = format!("{FULL}steps = [{{ at = 1, tasks = 13 }}]");
    assert_eq!(minute_of(MovedShortService, 10, &short, retire(8)), Some(8));
    assert_eq!(minute_of(MovedShortService, 10, &short, retire(3)), None);
    assert_eq!(
        minute_of(NoTaskLeft, 10, &format!("{FULL}minimum_percent = 0"), retire(3)),
        Some(3)
    );

    let terminate = |now, world: &mut World| {
        if now == 5 {
            terminate_newest(world)
        }
    };
    let failing = format!("fault = [{{ kind = 'stale-reads', at = 0, chance = 0.5 }}]\n{FULL}");
    assert_eq!(minute_of(TerminatedWork, 10, &failing, terminate), Some(5));
    let hasty = format!("settings.DRAINING_TIMEOUT = 120\n{FULL}");
    assert_eq!(minute_of(BelowMinimum, 10, &hasty, terminate), Some(6));
    let sick = format!("fault = [{{ kind = 'disconnect', at = 0 }}]\n{FULL}");
    assert_eq!(minute_of(TerminatedWork, 10, &sick, terminate), None);
    assert_eq!(minute_of(Forbidden, 10, &sick, terminate), Some(5));
}

#[test]
fn a_second_run_that_repeats_or_reverses_is_found() {
    /// It is told whether it is the first.
    type Run = fn(&mut World, bool);
    let runs: [(Run, _); 4] = [
        (|world, _| raise(world, 1), vec![Repeated]),
        (|world, first| raise(world, if first { 1 } else { -1 }), vec![Reversed]),
        (
            |world, first| set_status(world, 0, if first { "DRAINING" } else { "ACTIVE" }),
            vec![Reversed],
        ),
        (|world, first| raise(world, first.into()), vec![]),
    ];
    for (run, expected) in runs {
        let found = found(1, &format!("#! twice_every = 1\n{FULL}"), |rig| {
            let (sim, is_first) = (rig.sim.clone(), Cell::new(true));
            let scaler = Function::new(1, move |event, _| {
                run(&mut sim.world(), is_first.replace(false));
                async { Ok(event) }
            });
            rig.lambda.scheduled = Some(scaler);
        });
        let breaches = found.into_iter().map(|(breach, _)| breach);
        assert_eq!(Vec::from_iter(breaches.filter(|b| b.guarantee() == Some(6))), expected);
    }
}

#[test]
fn only_a_task_that_a_new_host_would_hold_must_run() {
    let late = "[[service]]\nname = 'late'\ncpu = 2048\n";
    for (keys, minute) in [
        ("", Some(91)),
        ("[[fault]]\nkind = 'record-lost'\nat = 30", Some(123)),
        ("gpus = 1", None),
        ("[group]\nmax = 3", None),
        ("[[hosts]]\nat = 1\njoins = false", None),
    ] {
        assert_eq!(
            minute_of(TaskWaits, 130, &format!("{FULL}{late}{keys}"), |_, _| {}),
            minute,
            "{keys}"
        );
    }
    let in_one_zone = format!("{FULL}{late}subnet_zones = ['us-east-1c']");
    let launch_once = |now, world: &mut World| raise(world, (now == 2).into());
    assert_eq!(minute_of(TaskWaits, 430, &in_one_zone, launch_once), Some(421));
}

#[test]
fn only_launches_that_nothing_needs_are_wrong_guesses() {
    let boots = "[[hosts]]\ncount = 1\nboot_tasks = [{ cpu = 128, memory = 1 }]\n";
    for (cpu, hosts, minute) in [(2000, 4, Some(8)), (2000, 3, None), (1900, 4, None)] {
        let text = format!(
            "{boots}[[service]]\nname = 'large'\ncpu = {cpu}\ntasks = 5\nsteps = [{{ at = 2, tasks = 0 }}]"
        );
        let launch = |now, world: &mut World| raise(world, if now == 2 { hosts } else { 0 });
        assert_eq!(minute_of(UnusedHosts, 10, &text, launch), minute, "{cpu} {hosts}");
    }
}

#[test]
fn a_guess_is_unused_unless_a_rise_uses_it_within_five_minutes() {
    for (work, minute) in [
        ("steps = [{ at = 6, tasks = 28 }]", None),
        ("steps = [{ at = 12, tasks = 28 }]", Some(8)),
        ("deploy_at = [6]", Some(8)),
    ] {
        let text = format!("settings.HEADROOM = 0\n{FULL}{work}");
        let launch = |now, world: &mut World| raise(world, if now == 2 { 4 } else { 0 });
        assert_eq!(minute_of(UnusedHosts, 15, &text, launch), minute, "{work}");
    }
}

#[test]
fn a_guess_is_no_longer_wrong_once_the_highest_load_needs_its_room() {
    // The task is wanted only while the hosts boot, so none of them runs it.
    for (tasks, hosts, minute) in [(0, 4, Some(10)), (1, 4, None), (1, 5, Some(10))] {
        let text = format!(
            "settings.HEADROOM = 0\n{FULL}[[service]]\nname = 'brief'\ncpu = 2048\ntasks = 0
            steps = [{{ at = 3, tasks = {tasks} }}, {{ at = 4, tasks = 0 }}]"
        )
        .replace("count = 3", "count = 3\nboot_seconds = 200");
        let launch = |now, world: &mut World| raise(world, if now == 2 { hosts } else { 0 });
        assert_eq!(minute_of(UnusedHosts, 15, &text, launch), minute, "{tasks} {hosts}");
    }
}

#[test]
fn a_service_that_spreads_within_a_zone_needs_a_second_host_there() {
    let in_one_zone = "subnet_zones = ['us-east-1a']";
    let binpacks = format!("{in_one_zone}\nplacement = 'binpack'");
    for (keys, minute) in [(in_one_zone, None), (&binpacks, Some(8)), ("", Some(8))] {
        let text = format!(
            "settings.HEADROOM = 0\nhosts = [{{ count = 2, zone = 'us-east-1a' }}]
            group.az_rebalance = false
            fault = [{{ kind = 'replace', at = 0, hosts = [2] }}]
            [[service]]\nname = 'web'\ncpu = 512\ntasks = 2\n{keys}"
        );
        let launch = |now, world: &mut World| raise(world, if now == 2 { 5 } else { 0 });
        assert_eq!(minute_of(UnusedHosts, 10, &text, launch), minute, "{keys}");
    }
}

#[test]
fn a_group_that_has_had_no_host_is_judged_by_its_types_size() {
    let empty = "settings.HEADROOM = 0\n[group]\nmin = 0\n[[hosts]]\ncount = 0\n";
    for (keys, minute) in [("cpu = 4000", Some(8)), ("member_of = 'attribute:a exists'", None)] {
        let text = format!("{empty}[[service]]\nname = 'large'\ntasks = 5\n{keys}");
        let launch = |now, world: &mut World| raise(world, if now == 2 { 5 } else { 0 });
        assert_eq!(minute_of(UnusedHosts, 10, &text, launch), minute, "{keys}");
    }
}

#[test]
fn silence_is_found_while_a_few_calls_fail() {
    let daemon = "[[service]]\nname = 'logs'\ndaemon = true\ngpus = 1\n";
    for (chance, minute) in [(0.1, Some(5)), (0.9, None)] {
        let text =
            format!("{FULL}{daemon}[[fault]]\nkind = 'calls-fail'\nat = 0\nchance = {chance}");
        assert_eq!(minute_of(NoMetric, 10, &text, |_, _| {}), minute, "{chance}");
    }
}

#[test]
fn silence_is_found_whatever_routine_lines_say() {
    use ballast_core::log::{Decision, Level};
    let daemon = "[[service]]\nname = 'logs'\ndaemon = true\ngpus = 1";
    for (level, text, is_named) in [
        (Level::Info, "3 slots of the shape of logs", false),
        (Level::Warn, "logs-2 is short", false),
        (Level::Warn, "logs is short", true),
    ] {
        let found = found(6, &format!("{FULL}{daemon}"), |rig| {
            let now = rig.world().now();
            rig.log.borrow_mut().decisions.push((now, Decision::new(level, "publish", text)));
        });
        assert_eq!(found, [(NoMetric, 300), (NoLogLine, 300)][..if is_named { 1 } else { 2 }]);
    }
}

#[test]
fn a_stop_or_a_cut_that_raises_no_alarm_is_found() {
    let without_metrics = found(15, HELD, |rig| {
        let now = rig.world().now();
        if now == 0 {
            rig.deploy_drainer(&[("DRAINING_TIMEOUT", "600"), ("NAMESPACE", "")]).unwrap();
        }
    });
    let breaches = Vec::from_iter(without_metrics.iter().map(|&(breach, _)| breach));
    assert!(breaches.contains(&StopWithoutAlarm) && breaches.contains(&CutWithoutAlarm));
    assert_eq!(found(15, HELD, |_| {}), []);
}

#[test]
fn a_missed_bound_and_a_bad_header_are_told() {
    let judged = |header: &str| judge(&Case::read(&format!("#! {header}\nminutes = 1\n{FULL}"))?);
    let misses = judged("at_most = { peak_hosts = 2, hosts_ended = 0 }").unwrap().misses;
    assert_eq!(Vec::from_iter(misses.iter().map(|miss| &miss.figure)), ["peak_hosts"]);
    let marked =
        Case::read(&format!("\u{feff}#! seed = 7\n  #! sdk = true\nminutes = 1\n{FULL}")).unwrap();
    assert_eq!((marked.header.seed, marked.header.sdk), (7, true));
    for (header, error) in [
        ("at_least = { height = 1 }", "\"height\" is not a figure"),
        ("mode = 'managed'", "doesn't run"),
        ("speed = 1", "unknown field `speed`"),
    ] {
        assert!(judged(header).unwrap_err().contains(error), "{header}");
    }
}

#[test]
fn with_auto_only_a_stuck_host_may_lose_a_task_and_it_must_be_released() {
    let held = HELD.replace("settings.DRAINING_TIMEOUT = 600", "");
    let disconnected = format!("{held}\n[[fault]]\nkind = 'disconnect'\nat = 5\n");
    let with_timeout = |text: &str, timeout: &'static str| {
        let found = found(45, text, |rig| {
            if rig.world().now() == 0 {
                rig.deploy_drainer(&[("DRAINING_TIMEOUT", timeout)]).unwrap();
            }
        });
        Vec::from_iter(found.into_iter().map(|(breach, _)| breach))
    };
    assert_eq!(with_timeout(&held, "auto"), []);
    assert_eq!(with_timeout(&disconnected, "auto"), []);
    assert_eq!(with_timeout(&held, "1800"), [Breach::StoppedEarly, Breach::CutEarly]);
    assert_eq!(with_timeout(&disconnected, "1800"), [Breach::StoppedEarly, Breach::CutEarly]);
    assert_eq!(with_timeout(&disconnected, "7200"), [Breach::ReleasedLate]);
}
