//! The keys that change a group or a revision as time passes, and those that describe tasks.

use ballast_sim::Usage;

use super::*;

#[test]
fn a_scheduled_minimum_raises_the_group_and_a_lower_one_leaves_it() {
    let text = format!(
        "group.schedule = [{{ at = 5, min = 4, every = 20 }}, {{ at = 10, min = 2, every = 20 }}]\n{WEB}"
    );
    let look = |world: &World| (world.groups[0].min, world.hosts().len());
    assert_eq!(play(&text, [4, 6, 11, 26], look), [(1, 1), (4, 4), (2, 4), (4, 4)]);
}

#[test]
fn az_rebalance_can_be_suspended() {
    for (is_on, rebalances) in [(true, 2), (false, 0)] {
        let hosts = "hosts = [{ count = 3, zone = 'us-east-1a' }]";
        let text = format!("group.az_rebalance = {is_on}\n{hosts}\n{WEB}");
        assert_eq!(play(&text, [30], |world| world.record.rebalances), [rebalances]);
    }
}

#[test]
fn a_new_version_or_image_outdates_the_hosts_until_the_group_goes_back() {
    let back = "template_steps = [{ at = 10, version = 1 }]";
    for (group, hosts, expected) in [
        (back.to_owned(), "{ at = 5 }", [1, 0, 1]),
        (format!("{back}, template_version = '$Default'"), "{ at = 5 }", [1, 0, 1]),
        ("new_image_at = [5]".to_owned(), "", [1, 0, 0]),
        ("new_image_at = [5]".to_owned(), "{ image = 'ami-own' }", [1, 1, 1]),
    ] {
        let text = format!("group = {{ {group} }}\nhosts = [{hosts}]\n{WEB}");
        let look = |world: &World| count(world, |host| host.up_to_date);
        assert_eq!(play(&text, [4, 6, 11], look), expected, "{group}");
    }
}

#[test]
fn a_bad_version_spoils_only_its_own_hosts() {
    // Hosts that have joined, and tasks that run and that are PENDING.
    for (keys, expected) in [
        ("", (2, 2, 0)),
        (", joins = false", (1, 1, 0)),
        (", task_starts = 'hang'", (2, 1, 1)),
        (", task_starts = 'fail'", (2, 1, 0)),
    ] {
        let text = format!(
            "group.schedule = [{{ at = 2, min = 2 }}]\nhosts = [{{ count = 1 }}, {{ at = 1{keys} }}]
             {WEB}cpu = 2048\nsteps = [{{ at = 1, tasks = 2 }}]"
        );
        let look = |w: &World| (count(w, |host| host.connected), web(w).running, web(w).pending);
        assert_eq!(play(&text, [30], look), [expected], "{keys}");
    }
}

#[test]
fn a_revision_can_fail_to_start() {
    let text = format!("{WEB}deployments = [{{ at = 1, task_starts = 'fail' }}, {{ at = 10 }}]");
    let look = |world: &World| (web(world).running, web(world).failing_to_start);
    assert_eq!(play(&text, [9, 15], look), [(1, true), (1, false)]);
}

#[test]
fn every_kind_of_task_has_its_real_use() {
    let text = format!(
        "hosts = [{{ count = 1, boot_tasks = [{{ cpu = 1, memory = 1, uses.cpu = 1 }}] }}]
         job = [{{ host = 1, cpu = 1, memory = 1, uses.cpu = 20 }}]
         {WEB}uses = {{ cpu = 300, memory = 900 }}"
    );
    let used = Usage { cpu: 321, memory_mib: 900 };
    assert_eq!(play(&text, [1], |world| world.hosts()[0].used), [used]);
}

#[test]
fn tags_and_a_standalone_tasks_origin_reach_the_api() {
    let text = format!(
        "minutes = 1\ngroup.tags = {{ 'ballast.headroom' = '1' }}
         hosts = [{{ count = 1, boot_tasks = [{{ cpu = 1, memory = 1, family = 'agent', started_by = 'a' }}] }}]
         job = [{{ host = 1, cpu = 1, memory = 1, started_by = '{{instance}}', awsvpc = true }}]
         {WEB}tags = {{ 'ballast.move' = 'never' }}\nlaunch_type = true"
    );
    let scenario = Scenario::read(text.as_bytes()).unwrap();
    virtual_time(async {
        let sim = Sim::new(1);
        let world = &mut *sim.world();
        build(&scenario, Mode::Managed, 0, 1, world).unwrap();
        assert_eq!(world.groups[0].tags["ballast.headroom"], "1");
        let web = world.describe_services(&["web".into()]).unwrap().found.remove(0);
        assert_eq!((&*web.spec.tags["ballast.move"], web.launch_type), ("never", Some("EC2")));
        let host = world.hosts().remove(0).id;
        let [boot, job] = &world.describe_tasks(&["0".into(), "1".into()]).unwrap().found[..]
        else {
            panic!("a task is missing");
        };
        assert_eq!((boot.group, boot.started_by.as_deref()), ("family:agent", Some("a")));
        assert_eq!((job.started_by.as_deref(), job.has_interface), (Some(&*host), true));
    });
}

#[test]
fn a_task_can_take_all_gpus_and_one_on_fargate_takes_no_host() {
    let text = format!("hosts = [{{ count = 1, gpus = 4 }}]\n{WEB}tasks = 2\ngpus = 'all'");
    assert_eq!(play(&text, [1], |world| web(world).running), [1]);
    let text = format!("{WEB}tasks = 50\nfargate = true");
    assert_eq!(play(&text, [1], |world| (world.hosts().len(), world.gauge().wanted)), [(1, 0)]);
}

#[test]
fn a_fault_keeps_the_tasks_that_it_names_from_starting_until_it_ends() {
    for (keys, running) in [
        ("kind = 'tasks-fail-to-start'", 0),
        ("kind = 'tasks-stay-pending', service = 'web'", 0),
        ("kind = 'tasks-stay-pending', service = 'other'", 3),
        ("kind = 'tasks-stay-pending', hosts = [1]", 2),
        ("kind = 'tasks-stay-pending', count = 2", 1),
        ("kind = 'impaired', hosts = [1]", 2),
    ] {
        let text = format!(
            "fault = [{{ {keys}, at = 0, until = 10 }}]\nhosts = [{{ count = 3 }}]
             {WEB}cpu = 2048\ntasks = 0\nsteps = [{{ at = 1, tasks = 3 }}]
             [[service]]\nname = 'other'\ntasks = 0"
        );
        assert_eq!(play(&text, [9, 30], |world| web(world).running), [running, 3], "{keys}");
    }
}

#[test]
fn a_fault_can_strike_one_zone_a_hook_or_a_hosts_place_in_its_group() {
    // Hosts that run, those that have joined, and tasks cut.
    let terminate = "}, { kind = 'terminate', at = 2, hosts = [1]";
    for (keys, expected) in [
        ("kind = 'launches-never-join', zone = 'us-east-1b' }, { kind = 'lose', at = 2", (3, 2, 3)),
        (&format!("kind = 'queue-deleted' {terminate}"), (3, 3, 1)),
        (&format!("kind = 'hook-role-denied' {terminate}"), (3, 3, 1)),
        (&format!("kind = 'hook-role-denied', until = 2 {terminate}"), (4, 4, 0)),
        ("kind = 'reservation-interruption', hosts = [1]", (3, 3, 1)),
        ("kind = 'detach', hosts = [1]", (4, 4, 0)),
        ("kind = 'standby', hosts = [1]", (4, 4, 0)),
    ] {
        let text =
            format!("fault = [{{ at = 1, {keys} }}]\nhosts = [{{ count = 3 }}]\n{WEB}tasks = 3");
        let look = |w: &World| (w.hosts().len(), count(w, |h| h.connected), w.record.tasks_cut());
        assert_eq!(play(&text, [10], look), [expected], "{keys}");
    }
}
