//! Each check can fail, and allows the delays that it is meant to.

use ballast_lab::SCALER;
use ballast_sim::{
    Act, Dip, GROUP, HostType, HostView, Removal, ServiceSpec, TaskSpec, virtual_time,
};

use super::sample::Outlook;
use super::settling::{Settling, Watch};
use super::*;
use crate::scene::rig_with_hosts;

/// The minute at which a check first fails, of samples that are edited to suit each minute.
fn first_failure(
    mut check: impl FnMut(&Sample) -> Result<(), String>,
    edit: impl Fn(u64, &mut Sample),
) -> Option<u64> {
    (0..12 * 60).find(|&minute| {
        let mut sample =
            Sample { now: minute * MINUTE, groups: vec![Default::default()], ..Sample::default() };
        edit(minute, &mut sample);
        check(&sample).is_err()
    })
}

fn waiting(outlook: Outlook) -> BTreeMap<String, Outlook> {
    BTreeMap::from([("web".to_owned(), outlook)])
}

fn one_group() -> Setup {
    let mut setup = Setup::default();
    setup.groups = &[GROUP];
    setup
}

fn host() -> HostView {
    virtual_time(async { rig_with_hosts(1).0.world().hosts().remove(0) })
}

#[test]
fn launches_must_become_rare_under_steady_load() {
    for (every_minutes, outlook, fails_at) in [
        (20, None, Some(541)),
        (60, None, Some(120)),
        (361, None, None),
        (10, Some(Outlook::NeverFits), Some(240)),
        (20, Some(Outlook::NeverFits), None),
    ] {
        let mut settling = Settling::new(0, Watch::PastTheCooldown);
        let launch = |minute: u64, sample: &mut Sample| {
            sample.launches = (minute / every_minutes) as u32;
            sample.activity.1 = sample.launches;
            sample.waiting = outlook.map(waiting).unwrap_or_default();
        };
        assert_eq!(first_failure(|s| settling.check(s), launch), fails_at, "{every_minutes}");
    }
}

#[test]
fn extra_hosts_and_retired_hosts_may_not_stay() {
    let retired =
        HostView { statuses: vec!["DRAINING"], retired_by: Some(SCALER.into()), ..host() };
    for (extra, host, fails_at) in
        [(3, host(), None), (4, host(), Some(122)), (1, retired, Some(19))]
    {
        let mut waste = waste::Waste::default();
        let grow = |minute: u64, sample: &mut Sample| {
            sample.waiting = waiting(Outlook::NeverFits);
            sample.groups[0].members = vec![host.clone(); if minute == 0 { 0 } else { extra }];
        };
        let check = |sample: &Sample| waste.check_retired_hosts(sample).and(waste.check(sample));
        assert_eq!(first_failure(check, grow), fails_at, "{extra}");
    }
}

#[test]
fn only_tasks_that_the_group_could_serve_must_run() {
    let small = || vec![HostType::default()];
    let mixed = || [2048, 4096].map(|cpu| HostType::sized(cpu, 3840)).to_vec();
    for (cpu, types, max, outlook, fails_at) in [
        (2048, small(), 2, Outlook::Plain, Some(106)),
        (2048, small(), 1, Outlook::OutOfReach, None),
        (4096, small(), 2, Outlook::NeverFits, None),
        (4096, mixed(), 2, Outlook::ByChance, Some(106)),
    ] {
        virtual_time(async {
            let (rig, _) = rig_with_hosts(0);
            let world = &mut *rig.world();
            world.add_host(ballast_sim::Home::Group(GROUP), mixed().remove(1), None);
            (world.groups[0].types, world.groups[0].max) = (types, max);
            world.add_service(ServiceSpec::new("web", 3, TaskSpec::sized(cpu, 1)));
            let seen = Sample::take(world, &one_group(), &Default::default());
            assert_eq!(seen.waiting, waiting(outlook));
            let mut progress = progress::Progress::default();
            let wait = |_, sample: &mut Sample| {
                (sample.services, sample.waiting) = (seen.services.clone(), seen.waiting.clone());
            };
            assert_eq!(first_failure(|sample| progress.check(sample), wait), fails_at);
        });
    }
}

#[test]
fn harm_by_the_scaler_is_seen() {
    let harmless = Act::Terminated(host());
    let acts = [
        (Act::Shrank, "below the group's size"),
        (Act::Drained(HostView { group: None, ..host() }), "is outside its groups"),
        (Act::Terminated(HostView { protected: true, ..host() }), "is protected from scale-in"),
        (Act::Terminated(HostView { jobs: 1, ..host() }), "has tasks"),
        (
            Act::Terminated(HostView { statuses: Vec::new(), ..host() }),
            "still had time to register",
        ),
    ];
    virtual_time(async {
        let (rig, _) = rig_with_hosts(0);
        let world = &mut *rig.world();
        let removal = |act| Removal { at: HOUR, caller: SCALER.into(), act };
        world.record.removals.push(removal(harmless));
        world.record.removals.extend(acts.iter().map(|(act, _)| removal(act.clone())));
        let dip = Dip {
            at: HOUR,
            service: "web".into(),
            host: "i-1".into(),
            retired_by: Some(SCALER.into()),
        };
        (world.record.dips, world.record.blackouts) = (vec![dip.clone()], vec![dip]);

        let (setup, (storm, checker)) = (one_group(), Default::default());
        let violations = removals::Removals::default().check(world, &setup, &storm, &checker);
        let endings = acts.iter().map(|(_, ending)| *ending).chain(["short", "with no task"]);
        assert_eq!(violations.len(), 7);
        assert!(
            violations.iter().zip(endings).all(|(text, end)| text.ends_with(end)),
            "{violations:?}"
        );
    });
}

#[test]
fn a_scaler_that_writes_in_every_run_is_caught() {
    virtual_time(async {
        let (rig, _) = rig_with_hosts(0);
        let sim = rig.sim.clone();
        let restless = Function::new(1, move |event, _| {
            let call = (SCALER.to_owned(), "dynamodb:PutItem".to_owned());
            sim.world().record.calls.entry(call).or_default().count += 1;
            async { Ok(event) }
        });
        assert!(twice::check(&rig, &restless).await.unwrap_err().starts_with("promise 6"));
    });
}
