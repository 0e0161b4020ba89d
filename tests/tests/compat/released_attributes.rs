//! Attributes that the release left on hosts.

use ballast_core::model::Attributes;
use ballast_lab::Rig;
use ballast_sim::{Fate, ServiceSpec, TaskSpec, virtual_time};
use ballast_tests::scene::{direct, rig_with_hosts, timeline, until_ended};

use crate::json_fixture;

fn stored(name: &str) -> String {
    json_fixture("format-1/attributes.json")[name].as_str().unwrap().to_owned()
}

/// The time with which a value begins, in the simulator's seconds.
fn second_of(rig: &Rig, name: &str) -> u64 {
    let time: i64 = stored(name).split(':').next().unwrap().parse().unwrap();
    (time - rig.world().time_at(0).as_second()).try_into().unwrap()
}

/// Two hosts, of which one is enough. The second is the only one that may go.
fn one_host_too_many() -> (Rig, String) {
    let (rig, _) = rig_with_hosts(0);
    let mut world = rig.world();
    world.groups[0].zones = 1;
    let mut hosts = world.add_hosts(2);
    world.protect_host(&hosts[0]);
    world.add_service_on(ServiceSpec::new("web", 1, TaskSpec::sized(256, 256)), &hosts[..1]);
    drop(world);
    (rig, hosts.remove(1))
}

/// Starts today's functions at this second, and says for how long the host then stays ACTIVE.
async fn active_for(rig: &mut Rig, host: &str, start: u64, most: u64) -> u64 {
    rig.run(start).await;
    direct(rig, &[]);
    rig.run_until(most, |world| {
        !world.hosts().iter().any(|view| view.id == host && view.statuses == ["ACTIVE"])
    })
    .await;
    rig.world().now() - start
}

#[test]
fn a_kept_host_is_not_retired() {
    for kept in [false, true] {
        virtual_time(async {
            let (mut rig, host) = one_host_too_many();
            if kept {
                rig.world().set_attribute(&host, "ballast.keep", &stored("ballast.keep"));
            }
            let seconds = active_for(&mut rig, &host, 0, 1800).await;
            assert_eq!(seconds == 1800, kept, "{}", timeline(&rig));
        });
    }
}

#[test]
fn a_spare_host_waits_only_for_the_rest_of_its_time() {
    virtual_time(async {
        let (name, (mut rig, host)) = ("ballast.spare-since", one_host_too_many());
        rig.world().set_attribute(&host, name, &stored(name));
        let start = second_of(&rig, name) + 180;
        let seconds = active_for(&mut rig, &host, start, 600).await;
        // 120 s of SCALE_IN_AFTER are left, and passes come once a minute.
        assert!((110..=190).contains(&seconds), "{seconds} s\n{}", timeline(&rig));
    });
}

#[test]
fn a_resting_host_is_left_alone_until_its_time() {
    virtual_time(async {
        let (name, (mut rig, host)) = ("ballast.rest-until", one_host_too_many());
        rig.world().set_attribute(&host, name, &stored(name));
        let start = second_of(&rig, name) - 900;
        let seconds = active_for(&mut rig, &host, start, 1800).await;
        assert!((900..1800).contains(&seconds), "{seconds} s\n{}", timeline(&rig));
    });
}

#[test]
fn a_retirement_is_finished() {
    virtual_time(async {
        let (name, (mut rig, host)) = ("ballast.retiring", one_host_too_many());
        let mark = Attributes::read([(name, &*stored(name))]).retiring.unwrap();
        assert_eq!(format!("{}:{}", mark.since.as_second(), mark.work), stored(name));

        rig.world().set_attribute(&host, name, &stored(name));
        rig.world().set_status(&host, "DRAINING");
        rig.run(second_of(&rig, name)).await;
        direct(&mut rig, &[]);
        assert_eq!(until_ended(&mut rig, &host, 300).await.fate, Fate::Released);
    });
}

#[test]
fn attributes_that_are_no_longer_read_hold_no_host() {
    virtual_time(async {
        let (mut rig, host) = one_host_too_many();
        // `ballast.tight` asks for two hosts while the services want 6,144 CPU units and MiB.
        let large = ServiceSpec::new("large", 1, TaskSpec::sized(4096, 4096));
        rig.world().add_service(large);
        // One more of the user's own would leave Ballast's no room.
        for nth in 0..6 {
            rig.world().set_attribute(&host, &format!("team-{nth}"), "a");
        }
        for name in ["ballast.tight", "ballast.unplaced"] {
            rig.world().set_attribute(&host, name, &stored(name));
        }
        let seconds = active_for(&mut rig, &host, 0, 1800).await;
        assert!(seconds <= 400, "{seconds} s\n{}", timeline(&rig));
    });
}
