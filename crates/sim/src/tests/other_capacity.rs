//! Shared GPUs, ECS Managed Instances and Fargate.

use super::*;

fn with_gpus(name: &str, tasks: u32, gpus: u32, gpu_use: GpuUse) -> ServiceSpec {
    ServiceSpec::new(name, tasks, TaskSpec { gpus, gpu_use, ..TaskSpec::sized(1, 1) })
}

fn gpu_requirements(world: &mut World) -> Value {
    let input = json!({"taskDefinition": described(world)["taskDefinition"]});
    let reply = call(world, "ecs:DescribeTaskDefinition", input);
    each(&reply["taskDefinition"]["containerDefinitions"], "resourceRequirements")
}

#[test]
fn tasks_share_the_gpus_that_no_task_has_whole() {
    let (mut world, _) = world_with(0);
    world.add_host(Home::Group(GROUP), real("g4dn.12xlarge"), None);
    world.add_service(with_gpus("own", 1, 1, GpuUse::Whole));
    world.add_service(with_gpus("web", 3, 0, GpuUse::Shared { memory_mib: 8000 }));
    let devices = described_hosts(&mut world)[0]["gpuDevices"].take();
    let modes = json!(["DEDICATED", "NVIDIA_MPS", "NVIDIA_MPS", "IDLE"]);
    assert_eq!(each(&devices, "sharingMode"), modes);
    assert_eq!(each(&devices, "remainingMemoryInMiB"), json!([0, 384, 8384, 16_384]));
    let share = |mib| json!([{"type": "GPU", "sharingStrategy": {"nvidiaMps": {"memory": mib}}}]);
    assert_eq!(gpu_requirements(&mut world), json!([share(6000), share(2000)]));
    world.set_desired("web", 9);
    run(&mut world, 30);
    assert_eq!((view(&world).running, view(&world).unplaced), (6, 3));
}

#[test]
fn a_task_that_asks_for_all_gpus_needs_a_host_whose_gpus_are_idle() {
    let (mut world, _) = world_with(1);
    (0..2).for_each(|_| drop(world.add_host(Home::Group(GROUP), real("g4dn.12xlarge"), None)));
    world.add_service(with_gpus("own", 1, 1, GpuUse::Whole));
    world.add_service(with_gpus("web", 3, 1, GpuUse::All));
    assert_eq!(view(&world).running, 1);
    let ids = described_tasks(&mut world)[1]["containers"][0]["gpuIds"].take();
    assert_eq!(ids.as_array().unwrap().len(), 4);
    assert_eq!(gpu_requirements(&mut world), json!([[{"type": "GPU", "value": "ALL"}], []]));
}

#[test]
fn managed_instances_take_only_the_tasks_of_their_provider() {
    for (takes_others, running) in [(false, 0), (true, 1)] {
        let (mut world, _) = world_with(0);
        world.unknowns.launch_type_uses_managed_instances = takes_others;
        world.add_host(Home::ManagedInstances, HostType::default(), None);
        let providers =
            vec![ProviderShare { provider: MANAGED_INSTANCES.into(), base: 0, weight: 1 }];
        world.add_service(ServiceSpec { name: "own".into(), providers, ..web(1, 1) });
        world.add_service(web(1, 1));
        assert_eq!(view(&world).running, running);
        assert_eq!(described_tasks(&mut world)[0]["launchType"], "MANAGED_INSTANCES");
        let reply = call(&mut world, "ecs:DescribeCapacityProviders", json!({}));
        let provider = &reply["capacityProviders"][0];
        assert_eq!(provider["type"], "MANAGED_INSTANCES");
        assert_eq!(described_hosts(&mut world)[0]["capacityProviderName"], provider["name"]);
    }
}

#[test]
fn fargates_tasks_are_listed_unless_the_launch_type_leaves_them_out() {
    let (mut world, _) = world_with(1);
    world.add_service(web(1, 1));
    world.add_service(ServiceSpec { name: "other".into(), fargate: true, ..web(3, 4096) });
    world.set_desired("other", 2);
    world.deploy("other");
    run(&mut world, 6);
    let launch_types = each(&described_tasks(&mut world), "launchType");
    assert_eq!((launch_types, world.is_rolling()), (json!(["EC2", "FARGATE", "FARGATE"]), false));
    let on_hosts = call(&mut world, "ecs:ListTasks", json!({"launchType": "EC2"}));
    assert_eq!(on_hosts["taskArns"].as_array().unwrap().len(), 1);
}
