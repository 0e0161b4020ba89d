//! What a new host is believed to bring.

use super::*;

/// The group launches this version. The hosts of `newer` are of version 2, and the others of 1.
fn version(world: World, version: &'static str, newer: &'static [&'static str]) -> World {
    world.group(|group| {
        group.launch_template.version = version.into();
        for (id, member) in &mut group.members {
            member.template_version = if newer.contains(&id.as_str()) { "2" } else { "1" }.into();
        }
    })
}

fn too_large() -> World {
    hosts(&[4]).define("large", shape(3000, 128)).want("large", 4).out_only()
}

#[test]
fn the_template_is_remembered_at_zero_hosts() {
    check(
        hosts(&[0]).then_at(60).without("a").want("web", 40),
        &["raise to 10", "40 without room"],
    );
}

#[test]
fn after_a_change_one_host_is_tried_and_the_rest_are_planned_on_it() {
    check(version(too_large(), "1", &[]), &["4 without room", "TooLarge(large)"]);
    for given in ["2", "$Latest"] {
        let changed = version(version(too_large(), "1", &[]).then_at(60), given, &["b"]);
        check(changed.clone(), &["raise to 2", "4 without room"]);
        let joined = changed.then_at(180).joins("b").larger("b", shape(2048, 0));
        let joined = version(joined, given, &["b"]);
        check(joined.clone(), &["raise to 5", "4 without room"]);
        // The old host doesn't bring the old template back.
        check(joined.then_at(240).without("b"), &["raise to 5", "4 without room"]);
    }
}

#[test]
fn a_version_that_can_move_unseen_is_tried_once_between_back_offs() {
    let tried = version(too_large(), "$Latest", &[]).then_at(120).joins("b");
    check(tried.clone(), &["4 without room", "BackOff(the tasks of large, 600)"]);
    check(tried.then_at(720).without("b"), &["raise to 2", "4 without room"]);
}

/// EC2 says that the group launches version 2, of a type with so many CPU units and MiB.
fn described(world: World, name: &'static str, cpu: u32, memory_mib: u32) -> World {
    world.edit(|Snapshot { facts, .. }| {
        let version =
            TemplateVersion { number: "2".into(), instance_type: Some(name.into()), image: None };
        facts.versions.insert("hosts".into(), version);
        let (size, architecture) = (shape(cpu, memory_mib).size, "x86_64".into());
        facts.types.insert(name.into(), InstanceType { size, architecture, interfaces: 2 });
    })
}

#[test]
fn what_ec2_says_of_the_type_settles_whether_a_task_fits() {
    let world = |cpu| described(version(too_large(), "$Latest", &[]), "new", cpu, 8192);
    check(world(2048), &["4 without room", "TooLarge(large)"]);
    check(world(4096), &["raise to 5", "4 without room"]);
}

#[test]
fn a_group_that_has_never_had_a_host_is_sized_in_one_step() {
    let world =
        |mib| described(hosts(&[]), "new", 2048, 4096).define("api", shape(1, mib)).want("api", 8);
    // A host registers less than the type's memory, by an amount that only a host can show.
    assert_eq!(
        [1800, 3687, 3688, 4096, 4097].map(|mib| world(mib).plan().hosts_added),
        [4, 8, 1, 1, 0]
    );
}

#[test]
fn a_new_template_may_not_set_the_attributes_that_the_old_one_did() {
    let world = hosts(&[4]).of_type("old").attribute("a", "tier", "gold").want("web", 8).out_only();
    let changed = described(version(world, "2", &[]), "old", 2048, 4096);
    assert_eq!(changed.plan().hosts_added, 2);
    assert_eq!(changed.member_of("web", "attribute:tier == gold").plan().hosts_added, 1);
}

#[test]
fn a_listed_type_that_was_never_launched_is_like_the_others_of_its_architecture() {
    let world = hosts(&[4]).of_type("old").attribute("a", "tier", "gold").want("web", 8);
    let world = described(world.member_of("web", "attribute:tier == gold"), "new", 2048, 4096);
    let world = world.member("a", |a| a.instance_type = "old".into());
    let world =
        world.group(|it| it.launch_template.instance_types = vec!["old".into(), "new".into()]);
    let added =
        |name| world.clone().attribute("a", "ecs.cpu-architecture", name).plan().hosts_added;
    assert_eq!(["x86_64", "arm64"].map(added), [2, 1]);
}

/// Three hosts that each started a task of `agent` as they joined. `named` is `BOOT_TASKS`.
fn with_agents(size: u32, named: &'static [&'static str]) -> World {
    let booted = |world: World, id: &&str| world.joins(id).job(id, "agent", size, 5);
    let named = Vec::from_iter(named.iter().map(|&name| name.to_owned()));
    let world = ["a", "b", "c"].iter().fold(hosts(&[]), booted).out_only();
    world.edit(|snapshot| snapshot.find_boot_tasks(&named, at(600))).then_at(600)
}

#[test]
fn tasks_that_hosts_start_at_boot_are_charged_to_a_new_one() {
    let whole = |world: World| world.define("whole", shape(2048, 128)).want("whole", 20);
    check(whole(with_agents(512, &["agent"])), &["20 without room", "TooLarge(whole)"]);
    check(with_agents(512, &[]).want("web", 9 + 12), &["raise to 7", "12 without room"]);
    // Those that are only suspected may be jobs, which a new host would not have.
    check(whole(with_agents(512, &[])).run("a", "web", 1), &["raise to 4", "20 without room"]);
    check(whole(with_agents(512, &[])), &["20 without room", "Idle(3)(the tasks of whole)"]);
}

#[test]
fn a_job_that_takes_most_of_a_host_is_no_agent_however_early_it_comes() {
    assert_eq!(with_agents(1600, &[]).want("web", 20).plan().hosts_added, 5);
}

#[test]
fn hosts_that_are_older_than_their_capacity_provider_lack_it() {
    let bound = hosts(&[1]).define("api", shape(512, 512)).want("api", 9).out_only();
    let bound = bound.strategy("api", &[("hosts", 0, 1)]);
    assert_eq!(bound.plan().hosts_added, 1);
    assert_eq!(bound.provider("hosts", &[]).plan().hosts_added, 3);
}

#[test]
fn idle_hosts_that_cannot_go_do_not_hold_up_a_new_template() {
    let booted = |world: World, id: &&str| world.joins(id).job(id, "agent", 512, 125);
    let short = hosts(&[]).define("large", shape(3000, 128)).want("large", 4).out_only();
    let tried = ["a", "b", "c"].iter().fold(version(short, "1", &[]).then_at(120), booted);
    assert_eq!(version(tried.then_at(9000), "2", &[]).plan().effects.raise_to, Some(4));
}

#[test]
fn a_record_that_is_damaged_or_of_another_group_counts_as_lost() {
    let body = hosts(&[0]).then_at(0).memory.to_body();
    assert_ne!(Memory::read(&body), Memory::default());
    for body in ["", "[]", &body[1..], &body.replace(r#""format":1"#, r#""format":2"#)] {
        assert_eq!(Memory::read(body), Memory::default());
    }
    let moved = hosts(&[0]).then_at(60).without("a").set("AUTO_SCALING_GROUP", "other");
    check(moved.want("web", 40), &["raise to 1", "40 without room"]);
}

#[test]
fn a_read_of_the_version_that_fails_changes_nothing() {
    let known = described(version(hosts(&[4]), "$Default", &[]), "new", 2048, 4096).then_at(60);
    let unread = known.edit(|snapshot| snapshot.facts.versions.clear()).planned().memory;
    assert_eq!(unread.groups["hosts"].template.launches_from.version, "2");
}

#[test]
fn a_host_from_an_overrides_own_template_is_current() {
    let world = described(version(hosts(&[4]), "$Latest", &[]), "new", 2048, 4096);
    let world = world.member("a", |a| a.template_version = "$Latest".into());
    assert!(!world.planned().memory.groups["hosts"].template.outdated);
}

#[test]
fn a_host_from_an_overrides_own_template_shows_no_other_types_capabilities() {
    let world = hosts(&[1]).of_type("old").define("api", shape(512, 512)).want("api", 1).out_only();
    let world = world.attribute("a", "ecs.cpu-architecture", "x86_64");
    let world = super::constraints::requires(world, "api", "ecs.capability.efs");
    let world = described(version(world, "$Latest", &[]), "new", 2048, 4096);
    let added = |version: &'static str| {
        let world = world.clone().member("a", |a| {
            (a.instance_type, a.template_version) = ("old".into(), version.into());
        });
        let types = vec!["old".into(), "new".into()];
        world.group(|it| it.launch_template.instance_types = types).plan().hosts_added
    };
    assert_eq!(["2", "$Latest"].map(added), [0, 2]);
}

#[test]
fn a_daemon_that_may_not_run_on_a_new_host_rules_no_task_out() {
    let world = hosts(&[4]).attribute("a", "pool", "batch").define("proxy", shape(1024, 128));
    let world = world.service("proxy", |it| (it.daemon, it.desired) = (true, 1));
    let world = world.member_of("proxy", "attribute:pool == web").define("large", shape(1500, 128));
    let world = world.of_type("m5.large").group(|it| {
        it.members.values_mut().for_each(|it| it.template_version = "1".into());
        it.launch_template.version = "2".into();
        it.launch_template.instance_types = vec!["m5.large".into()];
    });
    assert_eq!(world.want("large", 2).out_only().plan().hosts_added, 1);
}

#[test]
fn a_batch_of_jobs_that_came_early_to_the_only_host_does_not_come_with_the_next() {
    let world = (0..3).fold(hosts(&[]).joins("a"), |world, nth| world.job("a", "batch", 512, nth));
    assert_eq!(world.at(600).want("web", 9).out_only().plan().hosts_added, 2);
}
