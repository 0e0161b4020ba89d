use ballast_aws::Scaler;
use ballast_core::model::Group;
use ballast_core::settings::Variables;
use ballast_sim::{GROUP, HostType, STATE_TABLE, ServiceSpec, Sim, TaskSpec, World, virtual_time};

use super::*;
use crate::Rig;

const VARIABLES: [(&str, &str); 4] = [
    ("SCALING_MODE", "direct"),
    ("STATE_TABLE", STATE_TABLE),
    ("AUTO_SCALING_GROUPS", "gpu"),
    ("HEADROOM", "0"),
];

/// What is read of a cluster, with the groups `demo-hosts` and `gpu`, after the scaler has run.
fn original(minutes: u64, build: impl FnOnce(&mut World)) -> Original {
    virtual_time(async {
        let mut rig = Rig::new(Sim::new(1));
        rig.world().add_hosts_to(GROUP, 1);
        rig.world().group_named("gpu");
        build(&mut rig.world());
        rig.deploy_drainer(&VARIABLES).unwrap();
        rig.deploy_scaler(&VARIABLES).unwrap();
        rig.run(minutes * 60).await;
        let settings =
            CapacitySettings::read(Variables(&crate::rig::variables(&VARIABLES))).unwrap();
        let scaler = Scaler::new(&rig.sim.config("operator"), settings.clone());
        let survey = Box::pin(scaler.survey()).await.unwrap();
        let (snapshot, memory) = (survey.snapshot, survey.planned.memory);
        Original { snapshot, memory, settings }
    })
}

fn web() -> ServiceSpec {
    ServiceSpec::new("web", 1, TaskSpec::sized(128, 128))
}

#[test]
fn a_group_that_has_gone_to_zero_launches_what_the_scaler_remembers() {
    let original = original(15, |world| {
        world.add_service(web());
        let gpu = HostType::named("g4dn.xlarge").unwrap().with_attribute("pool", "gpu");
        world.group_named("gpu").types = vec![gpu];
        world.add_hosts_to("gpu", 1);
    });
    let hosts = original.copy().unwrap().scenario.hosts.pop().unwrap();
    let kind = hosts.host_type();
    assert_eq!((hosts.count(), kind.gpus, &*kind.attributes["pool"]), (0, 1, "gpu"));
}

#[test]
fn groups_in_different_zones_stay_so() {
    let mut original = original(0, |world| {
        world.add_service(web());
        (world.groups[1].zones, world.groups[1].first_zone) = (1, 1);
        world.add_hosts_to("gpu", 1);
    });
    let other =
        Group { name: "other".into(), zones: vec!["us-east-1a".into()], ..Group::default() };
    original.snapshot.groups.push(other);
    let groups = original.copy().unwrap().scenario.groups;
    assert_eq!(Vec::from_iter(groups.iter().map(|it| it.first_zone.0)), [0, 1, 0]);
}

#[test]
fn constraints_are_joined_and_name_the_copys_zones() {
    let mut original = original(0, |world| world.add_service(web()));
    for group in &mut original.snapshot.groups {
        group.zones = ["eu-west-1b", "eu-west-1c"].map(Into::into).into();
        group.members.values_mut().for_each(|member| member.zone = "eu-west-1b".into());
    }
    let zone = "attribute:ecs.availability-zone";
    original.snapshot.services[0].member_of = vec![
        format!("{zone} == eu-west-1c"),
        format!("{zone} =~ eu-.*"),
        "attribute:a exists".into(),
    ];
    let copy = original.copy().unwrap();
    let expected = format!("member_of = \"({zone} == us-east-1b) and (attribute:a exists)\"");
    assert!(copy.text.contains(&expected), "{}", copy.text);
    assert!(copy.guesses.iter().any(|guess| guess.ends_with("dropped from: web.")));
}

#[test]
fn a_host_keeps_what_it_registered_where_its_type_would_say_otherwise() {
    let original = original(0, |world| {
        let host = HostType { gpus: 0, trunk: true, ..HostType::named("g4dn.xlarge").unwrap() };
        world.group_named("gpu").types = vec![host];
        world.add_hosts_to("gpu", 1);
    });
    let kind = original.copy().unwrap().scenario.hosts.pop().unwrap().host_type();
    assert_eq!((&*kind.name, kind.gpus, kind.trunk), ("g4dn.xlarge", 0, true));
}
