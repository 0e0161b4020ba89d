//! The quick ways of running a scenario, held to the slow ones.

use std::collections::BTreeSet;

use ballast_aws::Scaler;
use ballast_core::settings::{CapacitySettings, Variables};
use ballast_sim::{Faults, virtual_time};

use super::Direct;
use crate::{Mode, Play, Rig, Scenario, Transport};

/// It uses each thing that a reply can show.
const EVERYTHING: &str = include_str!("everything.toml");
const MISHAPS: &str = include_str!("mishaps.toml");
const LOOK_EVERY_SECONDS: usize = 200;

#[derive(Debug, Clone, Copy)]
struct Way {
    transport: Transport,
    steps_every_second: bool,
}

const QUICK: Way = Way { transport: Transport::Direct, steps_every_second: false };
const ON_THE_SDK: Way = Way { transport: Transport::Sdk, ..QUICK };
const EVERY_SECOND: Way = Way { steps_every_second: true, ..QUICK };

/// Seed 0 has none. The others are worse than a sweep's, to use up the attempts and the quota.
fn faults(seed: u64) -> Faults {
    let severity = [0.0, 1.0, 3.0, 8.0][seed as usize % 4];
    Faults {
        throttle: 0.05 * severity,
        server_error: 0.04 * severity,
        timeout: 0.005 * severity,
        lost_reply: 0.01 * severity,
        stale_read: 0.1 * severity,
        short_page: 0.05 * severity,
        duplicate: 0.01 * severity,
        reorder: 0.05 * severity,
        crash: 0.002 * severity,
        ..Faults::default()
    }
}

/// All that the scaler would read now, which shows a wrong field even if no decision turns on it.
async fn look(rig: &Rig, scenario: &Scenario, transport: Transport) -> String {
    let groups = Vec::from_iter(scenario.groups.iter().map(|group| group.name())).join(",");
    let mode = ("SCALING_MODE", "consolidate");
    let variables = [("AUTO_SCALING_GROUP", ""), ("AUTO_SCALING_GROUPS", &groups), mode];
    let settings = CapacitySettings::read(Variables(&crate::rig::variables(&variables))).unwrap();
    let survey = match transport {
        Transport::Sdk => Scaler::new(&rig.sim.config("test"), settings).survey().await,
        Transport::Direct => {
            let direct = Direct::new(&rig.sim, "test", &settings.cluster, Scaler::ATTEMPTS);
            Scaler::on(direct, settings).survey().await
        }
    };
    format!("{:#?}", (rig.sim.time(), survey.map(|survey| survey.snapshot)))
}

/// All that happened, in lines.
fn trace(scenario: &Scenario, mode: Mode, seed: u64, way: Way) -> Vec<String> {
    virtual_time(async {
        let rig = Rig::with(scenario.sim(seed), way.transport);
        let mut play = Play::start(scenario, mode, seed, rig).unwrap();
        {
            let world = &mut *play.rig.world();
            (world.faults, world.steps_every_second) = (faults(seed), way.steps_every_second);
            let mut rng = fastrand::Rng::with_seed(seed);
            for (_, answer) in world.unknowns.questions().filter(|_| seed > 0) {
                *answer = rng.bool();
            }
        }
        let (end, mut lines) = (u64::from(scenario.minutes()) * 60, Vec::new());
        for second in (0..end).step_by(LOOK_EVERY_SECONDS) {
            play.run_to(second).await;
            let seen = Box::pin(look(&play.rig, scenario, way.transport)).await;
            lines.extend(seen.lines().map(|line| format!("{second} sees {line}")));
        }
        play.run_to(end).await;

        let (mut world, log) = (play.rig.world(), play.rig.log.borrow());
        lines.extend(log.decisions.iter().map(|(at, line)| format!("{at} {}", line.to_json())));
        lines.extend(log.metrics.iter().map(ToString::to_string));
        for ((_, action), call) in std::mem::take(&mut world.record.calls) {
            // Only a request on the wire has the resource that IAM would check.
            lines.push(format!("calls {action} {}", call.count));
        }
        lines.extend(std::mem::take(&mut world.record.events).iter().map(|e| format!("{e:?}")));
        let rest = format!("{:#?}", (&world.record, &world.table, &world.queue, world.hosts()));
        lines.extend(rest.lines().map(str::to_owned));
        lines
    })
}

/// Returns the trace.
#[track_caller]
fn assert_same(name: &str, text: &str, (mode, seed): (Mode, u64), slow: Way) -> Vec<String> {
    let scenario = Scenario::read(text.as_bytes()).unwrap();
    let [quick, expected] = [QUICK, slow].map(|way| trace(&scenario, mode, seed, way));
    let same = quick.iter().zip(&expected).take_while(|(a, b)| a == b).count();
    let near = |lines: &[String]| {
        Vec::from_iter(lines.iter().skip(same.saturating_sub(5)).take(8).cloned()).join("\n")
    };
    assert!(
        quick == expected,
        "{name}, {mode:?}, seed {seed}, gives\n{}\n\nand {slow:?} gives\n{}",
        near(&quick),
        near(&expected)
    );
    quick
}

#[test]
fn the_direct_path_does_what_the_sdk_does() {
    use Mode::{Alarms, Consolidate, Direct};
    let mut lines = Vec::new();
    // Calls of the same instant may reach the simulator in another order, and then meet other faults. None do with these seeds.
    for run in [(Direct, 0), (Direct, 1), (Direct, 7), (Consolidate, 2), (Alarms, 5)] {
        lines.extend(assert_same("everything", EVERYTHING, run, ON_THE_SDK));
    }
    let actions = lines.iter().filter_map(|line| line.strip_prefix("calls ")?.split(' ').next());
    let actions = BTreeSet::from_iter(actions);
    assert_eq!(actions.len(), 33, "some call is never made: {actions:#?}");
    for words in
        ["TaskSets", "timed out", "was reset", "Rate exceeded", "simulated fault", "crashes"]
    {
        assert!(lines.iter().any(|line| line.contains(words)), "no run shows {words:?}");
    }
}

#[test]
fn skipping_quiet_seconds_changes_nothing() {
    for (seed, &mode) in (0..).zip(Mode::ALL.iter().chain(Mode::ALL)) {
        assert_same("everything", EVERYTHING, (mode, seed), EVERY_SECOND);
    }
    for (&(name, text), &mode) in Scenario::BUILT_IN.iter().zip(Mode::ALL.iter().cycle()) {
        assert_same(name, text, (mode, 0), EVERY_SECOND);
    }
}

#[test]
fn both_hold_when_tasks_and_hosts_go_wrong() {
    for run in [(Mode::Direct, 0), (Mode::Consolidate, 1), (Mode::Alarms, 4)] {
        assert_same("mishaps", MISHAPS, run, ON_THE_SDK);
        assert_same("mishaps", MISHAPS, run, EVERY_SECOND);
    }
}
