//! The metric.

use super::*;

/// `origin` is a service's name, "settings" or "default".
#[track_caller]
fn check_count(world: World, slots: u64, origin: &str) {
    let count = super::super::count(&world.fleet(), &world.memory, &world.settings());
    let actual = match &count.origin {
        Origin::Service(name) => name,
        Origin::Settings => "settings",
        Origin::Default => "default",
    };
    assert_eq!((count.slots, actual), (slots, origin), "{count:?}");
}

fn sized(world: World, cpu: u32, memory_mib: u32) -> World {
    world.set("CONTAINER_MAX_CPU", cpu).set("CONTAINER_MAX_MEMORY", memory_mib)
}

#[test]
fn each_host_adds_the_whole_tasks_that_its_scarcest_resource_allows() {
    let mut world = hosts(&[0; 5]).define("app", shape(256, 900));
    for (host, tasks) in [("a", 3), ("b", 2), ("c", 2), ("d", 2), ("e", 2)] {
        world = world.run(host, "app", tasks);
    }
    // Memory leaves 8 slots on the first host, and CPU 12 on each other.
    check_count(sized(world, 128, 128), 56, "settings");
    check_count(sized(hosts(&[3, 3]), 1024, 128), 0, "settings");
    check_count(sized(hosts(&[0]), 4096, 128), 0, "settings");
}

#[test]
fn only_active_and_connected_hosts_have_slots() {
    check_count(sized(hosts(&[]), 512, 512), 0, "settings");
    check_count(sized(hosts(&[0]).drained("a"), 512, 512), 0, "settings");
    check_count(sized(hosts(&[0, 0, 1]).drained("a").disconnected("b"), 512, 512), 3, "settings");
}

#[test]
fn a_host_with_two_registrations_counts_once() {
    let again = Registration { arn: "arn/again".into(), ..registration("a", Status::Active) };
    let mut world = sized(hosts(&[]), 512, 512);
    world.cluster.hosts = Host::gather(vec![registration("a", Status::Active), again]);
    check_count(world, 4, "settings");
}

#[test]
fn auto_counts_the_service_with_the_fewest_slots() {
    let with = |other| hosts(&[1]).define("other", other).want("other", 1);
    check_count(with(shape(128, 128)), 3, "web");
    check_count(with(shape(1024, 1024)), 1, "other");
    check_count(with(shape(128, 1500)), 2, "other");
    check_count(with(shape(128, 600)), 3, "web");
    check_count(hosts(&[]).want("web", 1), 0, "web");
}

#[test]
fn auto_leaves_out_shapes_that_would_pin_the_metric() {
    let with = |other| hosts(&[1]).define("other", other);
    check_count(with(shape(1024, 1024)), 3, "web");
    check_count(with(shape(2049, 128)).want("other", 1), 3, "web");
    check_count(with(one_gpu()).want("other", 1), 3, "web");
    check_count(with(shape(2048, 128)).want("other", 1), 0, "other");
    // No host is ever emptier than its daemons leave it.
    check_count(with(shape(2048, 128)).want("other", 1).daemon(128), 2, "web");
    check_count(hosts(&[1]).daemon(1024), 1, "web");
}

#[test]
fn a_host_is_worth_the_slots_that_its_loss_could_take() {
    let worth = |world: World| {
        super::super::count(&world.fleet(), &world.memory, &world.settings()).slots_per_host
    };
    assert_eq!(worth(hosts(&[]).want("web", 1)), None);
    assert_eq!(worth(hosts(&[4, 4])), Some(4));
    assert_eq!(worth(hosts(&[1, 1]).daemon(512)), Some(3));
    assert_eq!(worth(hosts(&[1, 1]).larger("b", shape(2048, 2048))), Some(8));
    // "wide" has the fewest slots, 3, and 1 on each host. But "cache" has one host's worth: 6.
    let mut world = hosts(&[0; 3]).define("wide", shape(2048, 1)).want("wide", 1);
    world = world.define("cache", shape(0, 600));
    for host in ["a", "b", "c"] {
        world = world.run(host, "cache", 4);
    }
    assert_eq!(worth(world), Some(3));
}

#[test]
fn a_daemon_that_fits_no_host_takes_no_room() {
    let world = hosts(&[1]).define("huge", shape(4096, 128));
    check_count(world.service("huge", |huge| huge.daemon = true), 3, "web");
}

#[test]
fn with_no_shape_auto_uses_128_and_128() {
    check_count(hosts(&[0]), 16, "default");
    check_count(hosts(&[0]).larger("a", shape(9000, 0)), 30, "default");
    check_count(hosts(&[0]).define("free", shape(0, 0)).want("free", 1), 16, "default");
}

#[test]
fn one_size_can_be_set_and_the_other_auto() {
    check_count(hosts(&[1]).set("CONTAINER_MAX_CPU", 128), 6, "web");
    check_count(hosts(&[1]).set("CONTAINER_MAX_MEMORY", 2000), 1, "web");
    check_count(hosts(&[0]).set("CONTAINER_MAX_CPU", 1024), 2, "default");
}

#[test]
fn a_fixed_port_does_not_limit_the_metric() {
    let on_port_80 = Shape { ports: vec![Port::Tcp(80)], ..shape(512, 512) };
    check_count(hosts(&[0]).define("proxy", on_port_80).run("a", "proxy", 1), 3, "proxy");
}

#[test]
fn network_interfaces_limit_awsvpc_shapes_once_their_number_is_set() {
    let world = || hosts(&[1]).define("api", awsvpc(128)).run("a", "api", 2);
    check_count(world(), 2, "web");
    check_count(world().set("AWSVPC_TASKS_PER_HOST", 3), 1, "api");
    check_count(world().set("AWSVPC_TASKS_PER_HOST", 1), 0, "api");
    check_count(sized(world(), 128, 128).set("AWSVPC_TASKS_PER_HOST", 5), 3, "settings");
}

#[test]
fn gpus_in_use_are_not_free_whatever_ecs_reports() {
    let world = hosts(&[0]).larger("a", one_gpu()).larger("a", one_gpu());
    let world = world.define("model", one_gpu()).run("a", "model", 1);
    check_count(world.clone(), 1, "model");
    check_count(world.host("a", |host| host.registration.remaining.gpus = 2), 1, "model");
}

#[test]
fn without_the_setting_the_instance_type_and_its_trunk_give_the_interfaces() {
    let world = || hosts(&[0]).of_type("m5.xlarge").define("api", awsvpc(64)).run("a", "api", 1);
    check_count(world(), 2, "api");
    check_count(world().attribute("a", "ecs.awsvpc-trunk-id", "1"), 19, "api");
    check_count(world().set("AWSVPC_TASKS_PER_HOST", 7), 6, "api");
}

#[test]
fn a_daemon_is_charged_only_to_the_hosts_that_it_may_run_on() {
    let world = |expression| {
        let world = hosts(&[1]).define("large", shape(2048, 128)).want("large", 1);
        let world =
            world.define("gpu-agent", shape(128, 128)).service("gpu-agent", |s| s.daemon = true);
        world.member_of("gpu-agent", expression)
    };
    check_count(world("attribute:gpu exists"), 0, "large");
    check_count(world("attribute:gpu !exists"), 3, "web");
}

#[test]
fn constraints_are_ignored_and_ecs_anywhere_is_not_counted() {
    check_count(hosts(&[1, 1]).member_of("web", "attribute:gpu exists"), 6, "web");
    check_count(hosts(&[1, 1]).attribute("b", "ecs.capability.external", ""), 3, "web");
}
