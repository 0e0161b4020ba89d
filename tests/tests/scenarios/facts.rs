//! What the scaler reads of EC2 and of its hosts, and how seldom.

use ballast_aws::Scaler;
use ballast_core::model::{Resources, Snapshot};
use ballast_core::settings::{CapacitySettings, Variables};
use ballast_lab::{HOOK_CHECK, Rig, WIRING};
use ballast_sim::{
    GROUP, GpuUse, Home, HostType, MANAGED_INSTANCES, ManagedScaling, ProviderShare, ServiceSpec,
    TaskSpec, VersionName, virtual_time,
};
use ballast_tests::scene::{direct, rig_with_hosts, scaler};

const EC2: [&str; 3] =
    ["ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplateVersions", "ec2:DescribeSubnets"];
const VERSIONS: &str = EC2[1];

fn real(name: &str) -> HostType {
    HostType::named(name).unwrap()
}

/// Two m5.large of `$Latest`, and an awsvpc service that they hold.
fn cluster() -> (Rig, Vec<String>) {
    let (rig, _) = rig_with_hosts(0);
    let mut world = rig.world();
    world.groups[0].types = vec![real("m5.large")];
    world.groups[0].template.named_as = VersionName::Latest;
    let hosts = world.add_hosts(2);
    let task = TaskSpec { awsvpc: true, ..TaskSpec::sized(256, 256) };
    world.add_service(ServiceSpec::new("web", 2, task));
    world.groups[0].min = 2;
    drop(world);
    (rig, hosts)
}

/// One process of the scaler in `direct` mode, which only looks.
struct Process(Scaler);

impl Process {
    fn start(rig: &Rig) -> Self {
        let variables = [&WIRING[..], &HOOK_CHECK, &[("SCALING_MODE", "direct")]].concat();
        let lookup = |name: &str| Some(variables.iter().find(|it| it.0 == name)?.1.to_owned());
        let settings = CapacitySettings::read(Variables(&lookup)).unwrap();
        Self(Scaler::new(&rig.sim.config("test"), settings))
    }

    async fn sees(&self) -> Snapshot {
        let snapshot = Box::pin(self.0.survey()).await.unwrap().snapshot;
        assert_eq!(snapshot.unread, [""; 0]);
        snapshot
    }

    async fn launches(&self) -> Option<String> {
        self.sees().await.facts.versions.remove(GROUP)?.instance_type
    }
}

fn calls(rig: &Rig) -> [u64; 3] {
    EC2.map(|action| rig.world().record.calls_to(action))
}

#[test]
fn ec2_tells_the_type_and_the_zones_whatever_is_unknown_or_deleted() {
    virtual_time(async {
        let (rig, _) = cluster();
        rig.world().faults.deleted_subnets.insert(1);
        rig.world().add_host(Home::Group(GROUP), HostType::sized(1, 1), None);
        rig.world().groups[0].change_template(vec![real("g5g.xlarge")]);
        let process = Process::start(&rig);
        let facts = process.sees().await.facts;
        let version = &facts.versions[GROUP];
        assert_eq!((&*version.number, version.instance_type.as_deref()), ("2", Some("g5g.xlarge")));
        assert!(facts.types.keys().eq(["g5g.xlarge", "m5.large"]), "{facts:?}");
        let new = &facts.types["g5g.xlarge"];
        let size = Resources { gpus: 1, cpu: 4096, memory_mib: 8192 };
        assert_eq!((new.size, &*new.architecture, new.interfaces), (size, "arm64", 3));
        assert!(facts.subnet_zones.values().take(2).eq(["us-east-1a", ""]), "{facts:?}");
        assert_eq!((process.sees().await.facts, calls(&rig)), (facts, [2, 1, 1]));
    });
}

#[test]
fn a_quiet_cluster_asks_ec2_only_what_latest_is_and_only_hourly() {
    for (mode, named_as, versions) in [
        ("direct", VersionName::Latest, 2),
        ("alarms", VersionName::Default, 2),
        ("dry-run", VersionName::Number, 1),
    ] {
        virtual_time(async {
            let (mut rig, _) = cluster();
            rig.world().groups[0].template.named_as = named_as;
            rig.world().groups[0].max = 2;
            scaler(&mut rig, &[("SCALING_MODE", mode)]);
            rig.run(4000).await;
            assert_eq!(calls(&rig), [1, versions, 1], "{mode}");
        });
    }
}

#[test]
fn a_new_version_is_seen_once_a_task_waits_or_a_member_has_it() {
    let causes: [fn(&Rig); 3] = [
        |rig| rig.world().set_desired("web", 100),
        |rig| rig.world().groups[0].desired = 3,
        |rig| drop(rig.world().add_hosts(1)),
    ];
    for cause in causes {
        virtual_time(async {
            let (mut rig, _) = cluster();
            let process = Process::start(&rig);
            process.sees().await;
            rig.world().groups[0].change_template(vec![real("c5.large")]);
            rig.run(60).await;
            assert_eq!(process.launches().await.unwrap(), "m5.large");
            cause(&rig);
            assert_eq!(process.launches().await.unwrap(), "c5.large");
            assert_eq!((process.launches().await.is_some(), calls(&rig)[1]), (true, 2));
        });
    }
}

#[test]
fn a_default_version_that_is_behind_a_members_is_not_asked_for_again() {
    virtual_time(async {
        let (mut rig, _) = cluster();
        rig.world().groups[0].template.named_as = VersionName::Default;
        rig.world().groups[0].change_template(vec![real("c5.large")]);
        rig.world().add_hosts(1);
        rig.world().groups[0].use_version(1);
        let process = Process::start(&rig);
        for _ in 0..2 {
            assert_eq!((process.launches().await.unwrap(), calls(&rig)[1]), ("m5.large".into(), 1));
            rig.run(60).await;
        }
    });
}

#[test]
fn a_version_that_cannot_be_renewed_is_dropped_and_the_rest_is_kept() {
    virtual_time(async {
        let (mut rig, _) = cluster();
        let process = Process::start(&rig);
        let before = process.sees().await.facts;
        rig.world().faults.throttled.extend(EC2);
        rig.run(3601).await;
        let facts = process.sees().await.facts;
        assert!(facts.versions.is_empty());
        assert_eq!((&facts.types, &facts.subnet_zones), (&before.types, &before.subnet_zones));
        rig.world().faults.throttled.remove(VERSIONS);
        rig.run(60).await;
        assert_eq!(process.sees().await.facts, before);
    });
}

#[test]
fn without_ec2_the_scaler_still_scales_and_seldom_asks() {
    for hangs in [false, true] {
        virtual_time(async {
            let (mut rig, _) = cluster();
            match hangs {
                true => rig.world().faults.hanging.extend(EC2),
                false => rig.world().faults.denied.extend(EC2.map(String::from)),
            }
            direct(&mut rig, &[]);
            rig.world().set_desired("web", 8);
            rig.run(900).await;
            assert_eq!(Process::start(&rig).sees().await.services[0].running, 8);
            assert!(rig.log.borrow().decisions.iter().all(|(_, line)| line.decision != "fail"));
            // Twice by the scaler, and once just now.
            assert!(hangs || calls(&rig) == [3; 3], "{:?}", calls(&rig));
        });
    }
}

#[test]
fn hosts_show_their_health_and_capabilities_and_definitions_what_they_need() {
    virtual_time(async {
        let (rig, hosts) = cluster();
        let efs = "ecs.capability.efs";
        let capable = HostType { capabilities: [efs.into()].into(), ..real("g4dn.12xlarge") };
        rig.world().add_host(Home::Group(GROUP), capable, None);
        rig.world().set_impaired(&hosts[0], true);
        for (name, gpu_use) in [("x", GpuUse::Shared { memory_mib: 100 }), ("y", GpuUse::All)] {
            let mut task = TaskSpec { gpu_use, ..TaskSpec::sized(1, 1) };
            task.requires.capability = Some(efs.into());
            rig.world().add_service(ServiceSpec::new(name, 1, task));
        }
        let Snapshot { hosts, services, .. } = Process::start(&rig).sees().await;
        let seen =
            hosts.iter().map(|it| (it.takes_tasks(), it.registration.capabilities.contains(efs)));
        assert_eq!(Vec::from_iter(seen), [(false, false), (true, false), (true, true)]);
        let needs = services.iter().filter_map(|service| service.definition());
        let needs = needs.map(|it| (it.capabilities.len(), it.shape.size.gpus, it.shape.all_gpus));
        assert_eq!(Vec::from_iter(needs), [(0, 0, false), (1, 1, false), (1, 1, true)]);
    });
}

#[test]
fn managed_instances_are_no_room_unless_the_role_cannot_tell() {
    const PROVIDERS: &str = "ecs:DescribeCapacityProviders";
    for (is_denied, slots) in [(false, 8.0), (true, 15.0)] {
        virtual_time(async {
            let (mut rig, _) = rig_with_hosts(0);
            {
                let mut world = rig.world();
                world.groups[0].capacity_provider = Some("hosts".into());
                world.add_hosts(1);
                world.add_host(Home::ManagedInstances, HostType::default(), None);
                let share =
                    ProviderShare { provider: MANAGED_INSTANCES.into(), base: 0, weight: 1 };
                let service = ServiceSpec::new("theirs", 1, TaskSpec::sized(256, 256));
                world.add_service(ServiceSpec { providers: vec![share], ..service });
                world.faults.denied.extend(is_denied.then(|| PROVIDERS.to_owned()));
            }
            scaler(&mut rig, &[("CONTAINER_MAX_CPU", "256"), ("CONTAINER_MAX_MEMORY", "256")]);
            rig.run(300).await;
            assert_eq!(rig.world().record.values("SchedulableContainers").last(), Some(&slots));
            assert_eq!(rig.world().record.calls_to(PROVIDERS), 1);
            if !is_denied {
                let seen = Process::start(&rig).sees().await;
                assert_eq!((seen.hosts.len(), seen.services.len()), (1, 0));
            }
        });
    }
}

#[test]
fn a_launch_into_a_warm_pool_does_not_hide_a_failed_one() {
    virtual_time(async {
        let (mut rig, _) = cluster();
        rig.world().groups[0].launches_fail = true;
        rig.world().groups[0].desired = 3;
        rig.run(25).await;
        rig.world().launch_into_warm_pool(GROUP);
        assert!(Process::start(&rig).sees().await.groups[0].launch_failure().is_some());
    });
}

#[test]
fn managed_scaling_through_a_plan_is_known_by_its_metric() {
    virtual_time(async {
        let (rig, _) = cluster();
        rig.world().groups[0].capacity_provider = Some("hosts".into());
        let mut managed = ManagedScaling::new(300);
        managed.by_scaling_plan = true;
        rig.world().groups[0].managed = Some(managed);
        let group = Process::start(&rig).sees().await.groups.remove(0);
        assert!(group.policies[0].contains("Plan") && group.is_managed_scaling(&group.policies[0]));
        assert!(!group.is_managed_scaling("cpu"));
    });
}

#[test]
fn the_hook_is_read_for_an_interrupted_member_and_must_be_sound() {
    virtual_time(async {
        let (rig, hosts) = cluster();
        let has_hook = async || Process::start(&rig).sees().await.groups[0].has_hook;
        assert!(!has_hook().await);
        assert_eq!(rig.world().record.calls_to("autoscaling:DescribeLifecycleHooks"), 0);
        rig.world().set_attribute(&hosts[0], "ballast.interrupted", "1");
        assert!(has_hook().await);
        rig.world().deny_hook_role(true);
        assert!(!has_hook().await);
    });
}

#[test]
fn a_host_that_has_gone_does_not_keep_the_others_from_their_attributes() {
    virtual_time(async {
        let (mut rig, hosts) = rig_with_hosts(6);
        rig.world().latency_ms = 2000;
        direct(&mut rig, &[("HEADROOM", "0")]);
        rig.world().unknowns.lost_agent_connected_seconds = 0;
        // After the run has read the hosts.
        let has_read = "autoscaling:DescribeInstanceRefreshes";
        assert!(rig.run_until(100, |world| world.record.calls_to(has_read) > 0).await);
        rig.world().lose(&hosts[1]);
        // The batch, and then each host.
        assert!(rig.run_until(50, |world| world.record.calls_to("ecs:PutAttributes") > 5).await);
        rig.run(2).await;
        rig.world().latency_ms = 0;
        let seen = Process::start(&rig).sees().await;
        let marked =
            seen.hosts.iter().filter(|it| it.registration.attributes.are_of_a_retirement());
        assert!(marked.count() >= 4, "{}", ballast_tests::scene::timeline(&rig));
        assert!(rig.log.borrow().decisions.iter().all(|(_, line)| line.decision != "fail"));
    });
}

#[test]
fn one_group_is_scaled_though_the_role_may_not_read_its_provider() {
    virtual_time(async {
        let (mut rig, _) = rig_with_hosts(0);
        {
            let mut world = rig.world();
            world.groups[0].capacity_provider = Some("hosts".into());
            world.faults.denied.insert("ecs:DescribeCapacityProviders".into());
            let providers = vec![ProviderShare { provider: "hosts".into(), base: 0, weight: 1 }];
            let service = ServiceSpec::new("web", 2, TaskSpec::sized(256, 256));
            world.add_service(ServiceSpec { providers, ..service });
        }
        direct(&mut rig, &[]);
        rig.run(600).await;
        assert_eq!(Process::start(&rig).sees().await.services[0].running, 2);
        assert!(!ballast_tests::scene::log(&rig).contains("DescribeCapacityProviders"));
    });
}
