//! `ballast pause`, in each mode.

use ballast_core::model::{PAUSE_TAG, Pause};
use ballast_tests::scene::{scaler, terminate};

use super::consolidate::{CONSOLIDATE, spread_thin};
use super::*;

fn pause(world: &mut World) {
    world.groups[0].tags.insert(PAUSE_TAG.into(), "true".into());
}

/// Nine hosts have one small task each. They stay while paused, and go after a resume.
fn check_pause(variables: &[(&str, &str)], scene: fn(&mut World)) {
    check(
        variables,
        |world| {
            scene(world);
            pause(world);
        },
        async |rig| {
            rig.run(HOUR).await;
            rig.world().table.items.clear();
            let cold = [variables, &[("STATE_TABLE", STATE_TABLE)]].concat();
            scaler(rig, &cold);
            rig.run(HOUR).await;
            assert_eq!((hosts(rig), rig.world().record.tasks_moved), (9, 0));

            assert!(grows(rig, "web", 40, 20 * MINUTE).await);
            let first = rig.world().hosts()[0].id.clone();
            assert_eq!(terminate(rig, &first, 30 * MINUTE).await.cut, [""; 0]);

            rig.world().set_desired("web", 9);
            rig.world().groups[0].tags.clear();
            assert!(rig.run_until(3 * HOUR, |world| world.gauge().hosts < 7).await);
        },
    );
}

fn nine_hosts(world: &mut World) {
    world.add_hosts(9);
    world.add_service(service("web", 9, 512));
}

#[test]
fn direct_mode_only_adds_hosts() {
    check_pause(&[("SCALING_MODE", "direct")], nine_hosts);
}

#[test]
fn managed_scaling_still_adds_hosts_beside_consolidate_mode() {
    check_pause(CONSOLIDATE, |world| spread_thin(world, 100));
}

#[test]
fn the_templates_alarms_only_add_hosts() {
    check_pause(&[("SCALING_MODE", "alarms")], |world| {
        nine_hosts(world);
        ballast_lab::add_template_policies(&mut world.groups[0]);
    });
}

#[test]
fn a_pause_that_has_lost_its_tag_holds_until_its_end_in_every_mode() {
    let with_policies: fn(&mut World) = |world| {
        nine_hosts(world);
        ballast_lab::add_template_policies(&mut world.groups[0]);
    };
    for (variables, scene) in [
        (&[("SCALING_MODE", "alarms")][..], with_policies),
        (&[("SCALING_MODE", "dry-run")], with_policies),
        (&[("SCALING_MODE", "direct")], nine_hosts),
        (CONSOLIDATE, |world| spread_thin(world, 100)),
    ] {
        check(
            variables,
            |world| {
                scene(world);
                let pause = Pause::Until(world.time_at(world.now() + HOUR));
                world.groups[0].disabled_policies.insert(pause.policy_name());
            },
            async |rig| {
                rig.run(HOUR - 3 * MINUTE).await;
                assert_eq!((hosts(rig), rig.world().record.tasks_moved), (9, 0));
                assert!(rig.run_until(3 * HOUR, |world| world.gauge().hosts < 7).await);
            },
        );
    }
}
